package prep

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// model is a tree kept the obvious way, with one write at a time.
type model map[string]modelNode

type modelNode struct {
	proto.Stat
	Data    string
	Creates int32
}

func modelOf(v *tree.View) model {
	m := model{}
	for name, n := range v.Nodes() {
		m[path.Join("/", name)] = modelNode{n.ClientStat(), string(n.Data), n.CVersion}
	}
	return m
}

// write returns the first failure, and then leaves m as it was.
func (m model) write(zxid int64, from Origin, req proto.Request) proto.Code {
	n, exists := m[req.Path]
	switch {
	case req.Op == proto.OpCloseSession:
		for name, n := range m {
			if n.EphemeralOwner == from.Session {
				m.remove(zxid, name)
			}
		}
		return proto.OK
	case req.Op == proto.OpMulti:
		return m.multi(zxid, from, req.Parts)
	case req.Op.IsExtension():
		return m.extension(zxid, from, req)
	case req.Op.IsCreate():
		return m.create(zxid, from, req)
	case !exists:
		return proto.NoNode
	}
	version := &n.Version
	if req.Op == proto.OpSetACL {
		version = &n.AVersion
	}
	switch {
	case req.Version != -1 && req.Version != *version:
		return proto.BadVersion
	case req.Op == proto.OpDelete && n.NumChildren > 0:
		return proto.NotEmpty
	case req.Op == proto.OpDelete:
		m.remove(zxid, req.Path)
	case req.Op == proto.OpSetData:
		n.Data, n.DataLength, n.Mzxid, n.Mtime = string(req.Data), int32(len(req.Data)), zxid, from.TimeMs
		fallthrough
	case req.Op == proto.OpSetACL:
		*version++
		m[req.Path] = n
	}
	return proto.OK
}

func (m model) extension(zxid int64, from Origin, req proto.Request) proto.Code {
	n, exists := m[req.Path]
	isAtVersion := exists && (req.Version == -1 || req.Version == n.Version)
	switch req.Op {
	case proto.OpCheckNotExists:
		if isAtVersion {
			return proto.NodeExists
		}
	case proto.OpCheckStat:
		if !exists {
			return proto.NoNode
		}
		if !isAtVersion || req.Stat.NumChildren != n.NumChildren {
			return proto.BadVersion
		}
	case proto.OpCreateIfNotExists:
		if !exists {
			return m.create(zxid, from, req)
		}
	case proto.OpTryRemove:
		if isAtVersion && n.NumChildren == 0 {
			m.remove(zxid, req.Path)
		}
	case proto.OpRemoveRecursive:
		subtree := slices.DeleteFunc(slices.Sorted(maps.Keys(m)), func(name string) bool { return !tree.IsWithin(name, req.Path) })
		if len(subtree) > int(req.Limit) {
			return proto.NotEmpty
		}
		for _, name := range slices.Backward(subtree) {
			m.remove(zxid, name)
		}
	}
	return proto.OK
}

func (m model) multi(zxid int64, from Origin, parts []proto.Request) proto.Code {
	trial := maps.Clone(m)
	for _, part := range parts {
		if code := trial.write(zxid, from, part); code != proto.OK {
			return code
		}
	}
	clear(m)
	maps.Copy(m, trial)
	return proto.OK
}

func (m model) create(zxid int64, from Origin, req proto.Request) proto.Code {
	parent, hasParent := m[path.Dir(req.Path)]
	if req.Mode.IsSequential() {
		req.Path += fmt.Sprintf("%010d", parent.Creates)
	}
	switch _, exists := m[req.Path]; {
	case !hasParent:
		return proto.NoNode
	case exists:
		return proto.NodeExists
	case parent.EphemeralOwner != 0:
		return proto.NoChildrenForEphemerals
	}
	n := modelNode{Data: string(req.Data), Stat: proto.Stat{
		Czxid: zxid, Mzxid: zxid, Pzxid: zxid, Ctime: from.TimeMs, Mtime: from.TimeMs, DataLength: int32(len(req.Data)),
	}}
	if req.Mode.IsEphemeral() {
		n.EphemeralOwner = from.Session
	}
	parent.Creates++
	parent.CVersion, parent.NumChildren, parent.Pzxid = parent.CVersion+1, parent.NumChildren+1, zxid
	m[req.Path], m[path.Dir(req.Path)] = n, parent
	return proto.OK
}

func (m model) remove(zxid int64, name string) {
	parent := m[path.Dir(name)]
	parent.CVersion, parent.NumChildren, parent.Pzxid = parent.CVersion+1, parent.NumChildren-1, zxid
	m[path.Dir(name)] = parent
	delete(m, name)
}

// randomPart draws from few paths, so that writes in flight collide.
func randomPart(random *rand.Rand, isInMulti bool) proto.Request {
	var names []string
	for range 1 + random.IntN(3) {
		names = append(names, string(rune('a'+random.IntN(3))))
	}
	name, data, version := "/"+strings.Join(names, "/"), strings.Repeat("x", random.IntN(4)), random.Int32N(2)-1
	choices := []proto.Request{
		createWith(name, data), createContainer(name), createTTL(name, proto.TTL, 100),
		create(name, proto.Ephemeral, open), create(name, proto.EphemeralSequential, open),
		on(proto.OpDelete, name, version), on(proto.OpDelete, name, -1), on(proto.OpDelete, name, -1),
		setData(name, data, version), on(proto.OpCheck, name, version), setACL(name, open, version),
		{Op: proto.OpCreateIfNotExists, Path: name, Data: []byte(data), ACL: open}, {Op: proto.OpCreateIfNotExists, Path: name, ACL: open},
		on(proto.OpTryRemove, name, version), {Op: proto.OpRemoveRecursive, Path: name, Limit: random.Uint32N(12)},
	}
	if isInMulti {
		children := proto.ReadStat(jute.NewReader(bytes.Repeat([]byte{0xff}, proto.StatSize)))
		children.NumChildren = random.Int32N(2)
		choices = append(choices, on(proto.OpCheckNotExists, name, version), proto.Request{Op: proto.OpCheckStat, Path: name, Version: version, Stat: &children})
	}
	return choices[random.IntN(len(choices))]
}

func randomRequest(random *rand.Rand) proto.Request {
	switch n := random.IntN(40); {
	case n == 0:
		return proto.Request{Op: proto.OpCloseSession}
	case n < 12:
		return multi(randomPart(random, true), randomPart(random, true), randomPart(random, true))
	}
	return randomPart(random, false)
}

func TestPipelinedWritesMatchAModelAndFrozenViewsStayPut(t *testing.T) {
	seen := map[proto.Code]bool{}
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { runAgainstModel(t, seed, seen) })
	}
	for _, code := range []proto.Code{
		proto.OK, proto.NoNode, proto.NodeExists, proto.BadVersion, proto.NotEmpty,
		proto.NoChildrenForEphemerals, proto.SessionExpired,
	} {
		if !seen[code] {
			t.Errorf("no request gave %v", code)
		}
	}
}

func runAgainstModel(t *testing.T, seed uint64, seen map[proto.Code]bool) {
	const steps, sessions = 1500, 80
	random := rand.New(rand.NewPCG(seed, 0))
	r := newRig(t, everything)
	for id := range int64(sessions) {
		r.openSession(id + 1)
	}
	m, closed := modelOf(r.tree.Freeze()), map[int64]bool{}
	after := map[int64]model{}
	var views []*tree.View
	for step := range int64(steps) {
		r.from.Session, r.from.TimeMs = 1+step*(sessions-4)/steps+random.Int64N(4), step
		req := randomRequest(random)
		x := r.propose(req)
		got, want := firstFailure(x), proto.SessionExpired
		if !closed[x.Session] || req.Op == proto.OpCloseSession {
			want = m.write(x.Zxid, r.from, req)
			closed[x.Session] = req.Op == proto.OpCloseSession
		}
		if got != want || x.HasDigest != (x.Type != proto.OpError) {
			t.Fatalf("zxid %d: %+v gave %v (digest %t), want %v", x.Zxid, req, got, x.HasDigest, want)
		}
		if !x.CouldAnswer(&req) {
			t.Fatalf("zxid %d: %+v does not answer %+v", x.Zxid, x, req)
		}
		seen[got], after[x.Zxid] = true, maps.Clone(m)

		if random.IntN(15) == 0 || step == steps-1 {
			for range 1 + random.IntN(len(r.inFlight)) {
				r.commitOne()
			}
			views = append(views, r.tree.Freeze())
		}
	}
	r.commitAll()
	for _, v := range append(views, r.tree.Freeze()) {
		if got := modelOf(v); !maps.Equal(got, after[v.Zxid]) {
			t.Fatalf("the view at zxid %d (-want +got):\n%s", v.Zxid, cmp.Diff(after[v.Zxid], got))
		}
	}
}
