package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
)

// holding is what diff compares of a znode.
type holding struct {
	data, acl string
	owner     int64
	czxid     int64
}

// deed is a write to one znode, as its client saw it.
type deed struct {
	zxid       int64
	path, user string
	deletes    bool
}

// moment is a point, the tree that a restore makes of it, and the writes that led there.
type moment struct {
	zxid  int64
	tree  map[string]holding
	deeds []deed
}

// randomHistory is written by two users, who each keep a session at a time.
type randomHistory struct {
	*shell
	random  *rand.Rand
	deeds   []deed
	moments []moment
	seen    map[string]bool // What the history and its diffs have covered.
}

func (h *randomHistory) request() proto.Request {
	name := "/m"
	for range 1 + h.random.IntN(2) {
		name = path.Join(name, []string{"a", "a b", "b"}[h.random.IntN(3)])
	}
	value := fmt.Sprint(h.random.IntN(3))
	container, timed := creation(name, value, proto.Container), creation(name, value, proto.TTL)
	container.Op, timed.Op, timed.TTLMs = proto.OpCreateContainer, proto.OpCreateTTL, 3_600_000+h.random.Int64N(2)
	lock := proto.Request{Op: proto.OpSetACL, Path: name, Version: proto.AnyVersion, ACL: []acl.Entry{acl.Anyone(acl.All), acl.Anyone(1 << h.random.IntN(2))}}
	all := []proto.Request{
		persistent(name, value), persistent(name, value), creation(name, value, proto.Ephemeral), container, timed,
		update(name, value), update(name, value), lock, deletion(name), deletion(name),
		{Op: proto.OpMulti, Parts: []proto.Request{deletion(name), persistent(name, value)}},
		{Op: proto.OpMulti, Parts: []proto.Request{persistent(name+"/b", value), update(name, value)}},
	}
	return all[h.random.IntN(len(all))]
}

// ephemerals asks a running server, since a restore leaves them out.
func ephemerals(w writer) map[string]holding {
	nodes, err := w.Walk("/m")
	must(w.t, err)
	all := map[string]holding{}
	for p, n := range nodes {
		if n.Stat.EphemeralOwner != 0 {
			all[p] = holding{string(n.Data), fmt.Sprint(n.ACL), n.Stat.EphemeralOwner, n.Stat.Czxid}
		}
	}
	return all
}

// write makes a random write as user, or ends the session.
func (h *randomHistory) write(w writer, user string) (last int64, hasEnded bool) {
	req := h.request()
	parts := append([]proto.Request{req}, req.Parts...)
	if hasEnded = h.random.IntN(25) == 0; hasEnded {
		req, parts = proto.Request{Op: proto.OpCloseSession}, nil
		for p, n := range ephemerals(w) {
			if n.owner == w.Handshake.Session {
				parts = append(parts, deletion(p))
			}
		}
	}
	reply, err := w.Do(req)
	must(h.t, err)
	if reply.Code == proto.OK && !slices.ContainsFunc(reply.Parts, func(r client.Reply) bool { return r.Code != proto.OK }) {
		for _, part := range parts {
			h.deeds = append(h.deeds, deed{reply.Zxid, part.Path, user, part.Op == proto.OpDelete})
			h.seen[fmt.Sprint("op ", req.Op)] = true
		}
	}
	return reply.Zxid, hasEnded
}

// run adds four moments to a timeline, with a snapshot in the bucket between the first and the last.
func (h *randomHistory) run(timeline int) {
	server := h.serve("-Dbucket.minSnapshotInterval=1ms", "-Dbucket.shipInterval=10ms", "-DsnapCount=20", "-DextendedTypesEnabled=true")
	users, writers := []string{"ann", "bob"}, []writer{server.writer("ann:a"), server.writer("bob:b")}
	watcher := server.writer()
	if timeline == 1 {
		watcher.must(persistent("/m", ""))
	}
	var last int64
	write := func() {
		var hasEnded bool
		i := h.random.IntN(2)
		if last, hasEnded = h.write(writers[i], users[i]); hasEnded {
			writers[i] = server.writer(users[i] + ":again")
		}
	}
	for range 3 {
		for range 60 {
			write()
		}
		h.moments = append(h.moments, moment{last, ephemerals(watcher), slices.Clone(h.deeds)})
	}
	testkit.Await(h.t, "a snapshot after the first moment", func() error {
		first := fmt.Sprintf("%016x", h.moments[len(h.moments)-3].zxid)
		keys, _ := filepath.Glob(h.path(fmt.Sprintf("paddock-bucket/%d/snapshots/*.zst", timeline)))
		if write(); filepath.Base(keys[len(keys)-1])[:len(first)] <= first {
			return os.ErrNotExist
		}
		return nil
	})
	h.moments = append(h.moments, moment{last, ephemerals(watcher), slices.Clone(h.deeds)})
	server.stop(syscall.SIGTERM, 0)
}

// addRestored adds the znodes that a restore of m writes.
func (h *randomHistory) addRestored(m moment) {
	dir := "copy-" + zxid.Hex(m.zxid)
	h.succeeds("restore", "--to-zxid", zxid.Hex(m.zxid), "--into", dir, "--yes")
	names, _ := filepath.Glob(h.path(dir + "/version-2/snapshot.*"))
	file, err := os.Open(names[0])
	must(h.t, err)
	defer file.Close()
	var loader tree.Loader
	must(h.t, loader.LoadSnapshot(file, snapshot.Plain, 0))
	var add func(p string)
	add = func(p string) {
		if n := loader.Tree.Get(p); n != nil {
			m.tree[p] = holding{string(n.Data), fmt.Sprint(n.ACL.Entries()), n.Owner, n.Czxid}
			for _, child := range []string{"a", "a b", "b"} {
				add(p + "/" + child)
			}
		}
	}
	add("/m")
}

// between describes each znode that differs, and its author.
func (h *randomHistory) between(from, to moment) map[string]string {
	all, paths := map[string]string{}, maps.Clone(from.tree)
	maps.Copy(paths, to.tree)
	for p := range paths {
		old, was := from.tree[p]
		current, is := to.tree[p]
		var differs []string
		for i, isSame := range []bool{old.data == current.data, old.acl == current.acl, old.owner == current.owner} {
			if !isSame && was && is {
				differs = append(differs, []string{"data", "acl", "mode"}[i])
			}
		}
		kind := map[[2]bool]string{{false, true}: "created", {true, false}: "deleted", {true, true}: "changed"}[[2]bool{was, is}]
		if kind == "changed" && differs == nil {
			h.seen["made again as it was"] = h.seen["made again as it was"] || old.czxid != current.czxid
			continue
		}
		author := "[]" // A fork made the change.
		for _, d := range to.deeds {
			if d.path == p && d.zxid > from.zxid {
				if author = "[]"; d.deletes != is {
					author = fmt.Sprintf("[digest:%s]%#x", d.user, d.zxid)
				}
			}
		}
		all[p] = fmt.Sprintf("%s %v %s>%s %s", kind, differs, old.data, current.data, author)
		for _, what := range append(differs, kind, author[:2]) {
			h.seen[what] = true
		}
	}
	return all
}

func (h *randomHistory) diff(from, to moment) map[string]string {
	all := map[string]string{}
	for line := range strings.Lines(h.succeeds("diff", "--from", zxid.Hex(from.zxid), "--to", zxid.Hex(to.zxid), "--path=/m", "--json", "--data")) {
		var e struct {
			Type, Path    string
			Differs       []string
			Before, After struct{ Data []byte }
			Write         struct {
				Zxid   string
				Author struct{ Users []string }
			}
		}
		must(h.t, json.Unmarshal([]byte(line), &e))
		all[e.Path] = fmt.Sprintf("%s %v %s>%s %v%s", e.Type, e.Differs, e.Before.Data, e.After.Data, e.Write.Author.Users, e.Write.Zxid)
	}
	return all
}

func TestDiffAgreesWithTwoRestoresOnRandomHistories(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			h := &randomHistory{shell: newShell(t), random: rand.New(rand.NewPCG(seed, 0)), seen: map[string]bool{}}
			h.run(1)
			forked := h.moments[1] // So there are moments before, at and after it.
			h.succeeds("restore", "--to-zxid", zxid.Hex(forked.zxid), "--yes")
			h.deeds, h.random = slices.Clone(forked.deeds), rand.New(rand.NewPCG(seed, 1))
			h.run(3)
			for i, to := range h.moments {
				h.addRestored(to)
				for _, from := range h.moments[:i] {
					if diff := cmp.Diff(h.between(from, to), h.diff(from, to)); diff != "" {
						t.Errorf("from %#x to %#x (-restores +diff):\n%s", from.zxid, to.zxid, diff)
					}
				}
			}
			want := []string{"created", "deleted", "data", "acl", "mode", "made again as it was", "[]", "[d"}
			for _, op := range []proto.Op{proto.OpMulti, proto.OpCreateContainer, proto.OpCreateTTL, proto.OpCloseSession} {
				want = append(want, fmt.Sprint("op ", op))
			}
			if missed := slices.DeleteFunc(want, func(what string) bool { return h.seen[what] }); len(missed) > 0 {
				t.Errorf("the history lacks %q", missed)
			}
		})
	}
}
