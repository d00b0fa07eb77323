package fromkeeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/keeper"
	"github.com/paddock-zk/paddock/internal/keeper/keepertest"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/snapshot"
)

type node = keepertest.Node

func snapshotOf(nodes ...node) keepertest.Snapshot {
	only := func(scheme, id string) []acl.Entry { return []acl.Entry{{Perms: acl.All, Scheme: scheme, ID: id}} }
	return keepertest.Snapshot{
		Version: 9, Index: 10, Zxid: 8, Sessions: 1, Nodes: append(nodes, node{Path: "/"}, node{Path: "/keeper"}),
		ACLs: [][]acl.Entry{slices.Concat(only("digest", "ann:a"), only("digest", "bob:b")), only("super", ""), only("ip", "10.0.0.0/8")},
	}
}

func load(ctx context.Context, t *testing.T, s keepertest.Snapshot) (*tree.Tree, Report, error) {
	source, err := Open(keepertest.Files{"snapshot_10.bin.zstd": keepertest.Zstd(s.Plain()), "changelog_11_20.bin": nil}.WriteIn(t, t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	return source.Load(ctx, Options{MaxFrame: 1000, Progress: func(_, _ uint64) {}})
}

func TestWhatIsKeptChangedAndLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		nodes []node
		kept  []string
		says  string
		risk  Risk
	}{
		"an ephemeral":   {nodes: []node{{Path: "/e\x01", Owner: 1}}, says: "1 znode left out, as when"},
		"digest ACLs":    {nodes: []node{{Path: "/a", ACL: 1}}, kept: []string{"/a"}, says: "1 znode of those with digest"},
		"a super ACL":    {nodes: []node{{Path: "/a", ACL: 2}}, kept: []string{"/a"}, says: "only a superuser"},
		"an ip ACL":      {nodes: []node{{Path: "/a", ACL: 3}}, kept: []string{"/a"}, says: "would be opened", risk: acls},
		"a large value":  {nodes: []node{{Path: "/a", Data: strings.Repeat("x", 1000)}}, kept: []string{"/a"}, says: "raise it to 1157"},
		"a last counter": {nodes: []node{{Path: "/a", Sequence: math.MaxInt32}}, kept: []string{"/a"}},
		"spent counters": {nodes: []node{{Path: "/a", Sequence: 1 << 31}, {Path: "/b", Sequence: -5}}, kept: []string{"/a", "/b"}, says: "2 znodes would have", risk: counters},
		"bad names": {
			nodes: []node{{Path: "/\x1b"}, {Path: "/\x1b/child"}, {Path: "/😀"}, {Path: "/\xff"}, {Path: "/.."}, {Path: "a"}, {Path: "/größe"}},
			kept:  []string{"/größe"}, says: `["/\x1b" "/\x1b/child" /😀 "/\xff" /.. a]`, risk: names,
		},
		"data under /keeper": {nodes: []node{{Path: "/keeper/mine"}, {Path: "/keepers"}}, kept: []string{"/keepers"}, says: "[/keeper/mine]", risk: names},
		"an earlier server's znodes": {
			nodes: []node{
				{Path: "/zookeeper"}, {Path: "/zookeeper/tables"}, {Path: "/zookeeper/config", Data: "server.1=old"}, {Path: "/zookeeper/paddock"},
				{Path: "/zookeeper/quota"}, {Path: "/zookeeper/quota/a"}, {Path: "/zookeeper/rate-quotas"},
			},
			kept: []string{"/zookeeper/tables"}, says: "5 znodes left out, which Keeper ignores",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got, report, err := load(t.Context(), t, snapshotOf(c.nodes...))
			if err != nil {
				t.Fatal(err)
			}
			want := append([]string{"", tree.SystemPath, tree.QuotaPath, tree.ConfigPath}, c.kept...)
			if paths := slices.Sorted(maps.Keys(maps.Collect(got.Freeze().Nodes()))); !slices.Equal(paths, slices.Sorted(slices.Values(want))) {
				t.Errorf("the tree has %q", paths)
			}
			if !strings.Contains(fmt.Sprint(report), c.says) {
				t.Errorf("want %q in %v", c.says, report)
			}
			others := slices.DeleteFunc([]Risk{laterWrites, noChangelog, names, counters, acls}, func(r Risk) bool { return r == c.risk })
			if err := report.Check(others); (err == nil) != (c.risk == "") || report.Check([]Risk{c.risk}) != nil {
				t.Errorf("with all risks accepted but %q, got %v", c.risk, err)
			}
		})
	}
}

func TestStatsKindsAndCountersCarryOver(t *testing.T) {
	got, report, err := load(t.Context(), t, snapshotOf(
		node{Path: "/box/old", Owner: tree.TTLOwner(7)}, node{Path: "/box/brief", TTLMs: 5}, node{Path: "/box/long", TTLMs: 1 << 50},
		node{Path: "/box", Owner: math.MinInt64, Sequence: 1 << 40},
		node{Path: "/a", ACL: 1, Czxid: 1, Mzxid: 2, Pzxid: 30, Ctime: 4, Mtime: 5, Version: 6, CVersion: 700, AVersion: 8, Sequence: 9},
	))
	if err != nil {
		t.Fatal(err)
	}
	want := tree.Stat{Czxid: 1, Mzxid: 2, Pzxid: 30, Ctime: 4, Mtime: 5, Version: 6, CVersion: 9, AVersion: 8}
	if a := got.Get("/a"); a.Stat != want || len(a.ACL.Entries()) != 2 || a.Data == nil || got.Zxid() != 30 || got.Get("/box").CVersion != math.MaxInt32 {
		t.Errorf("at zxid %d, got %+v and %+v", got.Zxid(), a, got.Get("/box"))
	}
	for path, want := range map[string]int64{"/box/old": 7, "/box/brief": 5, "/box/long": tree.MaxTTLMs} {
		if mode, ttlMs := got.Get(path).Mode(); mode != proto.TTL || ttlMs != want {
			t.Errorf("%s has mode %d and %d ms", path, mode, ttlMs)
		}
	}
	if mode, _ := got.Get("/box").Mode(); mode != proto.Container || !strings.Contains(fmt.Sprint(report), "34 years [/box/long]") {
		t.Errorf("/box has mode %d; %v", mode, report)
	}
}

func TestNodesThatMakeNoTreeAreDamage(t *testing.T) {
	for want, s := range map[string]keepertest.Snapshot{
		`"/a" is missing`:    snapshotOf(node{Path: "/a/b"}),
		`"/e" is missing`:    snapshotOf(node{Path: "/e/b"}, node{Path: "/e", Owner: 1}),
		`"/a" appears twice`: snapshotOf(node{Path: "/a"}, node{Path: "/a"}),
		"no root":            {Version: 6},
	} {
		if _, _, err := load(t.Context(), t, s); !errors.Is(err, keeper.ErrDamaged) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestALongReportIsCutAndALongReadCanBeStopped(t *testing.T) {
	var nodes []node
	for i := range progressStep {
		nodes = append(nodes, node{Path: fmt.Sprint("/", i), Owner: 1})
	}
	if _, report, err := load(t.Context(), t, snapshotOf(nodes...)); !strings.Contains(fmt.Sprint(report), "/9 and 4,086 more]") {
		t.Errorf("got %v, %v", report, err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := load(ctx, t, snapshotOf(append(nodes, nodes[0])...)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// FuzzKeeperSnapshot mutates what is inside the compression, whose checksums would stop every change.
func FuzzKeeperSnapshot(f *testing.F) {
	for version := range byte(keeper.NewestVersion + 1) {
		s := snapshotOf(node{Path: "/a/b", Data: "data", ACL: 1, TTLMs: 5}, node{Path: "/a/e", Owner: 1}, node{Path: "/a", Sequence: 2}, node{Path: "/zookeeper"})
		s.Version = version
		f.Add(s.Plain())
	}
	f.Fuzz(func(t *testing.T, plain []byte) {
		s, err := keeper.NewSnapshot(bytes.NewReader(keepertest.LZ4(plain)))
		if err != nil {
			return
		}
		defer s.Close()
		c := newConverter(1000)
		if s.Read(c.add) != nil {
			return
		}
		made, err := c.finish(s.Zxid)
		if err != nil {
			return
		}
		var file bytes.Buffer
		var loader tree.Loader
		if err := errors.Join(tree.WriteSnapshot(&file, snapshot.Plain, made.Freeze(), true), loader.LoadSnapshot(&file, snapshot.Plain, made.Zxid())); err != nil {
			t.Fatal(err)
		}
		if got := loader.Tree; got.Digest() != made.Digest() || got.Size() != made.Size() || got.Size().Ephemerals != 0 {
			t.Errorf("a server would load %+v, not %+v", got.Size(), made.Size())
		}
	})
}
