package prep

import (
	"math"
	"testing"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

func TestOnlyASuperUserSetsACounterAndNeverLower(t *testing.T) {
	r := rigWithQuota(t, everything, hardLimits(3, -1))
	expect := func(want int32, req proto.Request) {
		t.Helper()
		code := firstFailure(r.propose(req))
		if r.commitAll(); code != proto.OK || r.tree.Get("/q").CVersion != want {
			t.Errorf("%+v gave %v and the counter %d, want %d", req, code, r.tree.Get("/q").CVersion, want)
		}
	}
	expect(2, multi(proto.RaiseCounter("/q", 500)...))
	r.from.Who.Assume(auth.ServerProofs())
	expect(3, multi(proto.RaiseCounter("/q", 600)[0], setData("/q", "", -1))) // It fills the quota too.
	expect(500, multi(proto.RaiseCounter("/q", 500)...))
	expect(501, multi(proto.RaiseCounter("/q", 20)...))
}

func TestSequentialCreatesAtTheLimit(t *testing.T) {
	r := newRig(t, everything)
	r.from.Who.Assume(auth.ServerProofs())
	r.propose(multi(proto.RaiseCounter("/", math.MaxInt32-1)...))
	for _, want := range []txn.Change{{Path: "/2147483646"}, {Path: "/2147483647"}, {Code: proto.NodeExists}} {
		if x := r.propose(create("/", proto.PersistentSequential, open)); x.Path != want.Path || x.Code != want.Code {
			t.Errorf("got %q, %v; want %q, %v", x.Path, x.Code, want.Path, want.Code)
		}
	}
	r.commitAll()
}

func TestVersionsWrapButSkipTheOneThatMatchesAll(t *testing.T) {
	for from, want := range map[int32]int32{math.MaxInt32: math.MinInt32, -2: 0, -1: 0} {
		r := newRig(t, everything)
		r.expect(proto.OK, createWith("/a", ""))
		r.tree.Apply(&txn.Txn{Header: txn.Header{Zxid: r.tree.Zxid()}, Change: txn.Change{Type: proto.OpMulti}, Parts: []txn.Change{
			{Type: proto.OpSetData, Path: "/a", Version: from}, {Type: proto.OpSetACL, Path: "/a", Version: from, ACL: r.tree.Get("/a").ACL},
		}}, new(tree.Outcome))
		r.prep = New(everything, testMaxFrame, r.tree, r.prep.log)
		r.expect(proto.OK, setData("/a", "", from), setACL("/a", open, from))
		if n := r.tree.Get("/a"); n.Version != want || n.AVersion != want {
			t.Errorf("after %d come %d and %d, want %d", from, n.Version, n.AVersion, want)
		}
	}
}
