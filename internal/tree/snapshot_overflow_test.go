package tree

import (
	"errors"
	"math"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/snapshot"
)

func TestALogInWhichACounterWrappedOpensWhole(t *testing.T) {
	root := func(counter int32) *Tree {
		b := NewBuilder(nil)
		if err := b.Add("", Stat{CVersion: counter}, nil, acl.Open); err != nil {
			t.Fatal(err)
		}
		return b.Finish(0)
	}
	l := load(t, snapshot.Plain, root(math.MaxInt32).Freeze(), true, 0)
	replay := func(leader *Tree, c txn.Change, digestError uint64) {
		x := txn.Txn{Header: txn.Header{Zxid: l.Tree.Zxid() + 1}, Change: c}
		leader.Apply(&x, new(Outcome))
		x.Digest, x.HasDigest = leader.Digest()+digestError, true
		if err := errors.Join(l.Apply(x.Append(nil)), l.CheckWhole()); err != nil {
			t.Fatal(err)
		}
	}
	wrapped, write := root(math.MinInt32), txn.Change{Type: proto.OpSetData, Path: "/a", Data: []byte("kept")}
	replay(wrapped, txn.Change{Type: proto.OpCreate, Path: "/a", ACL: acl.Open, ParentCVersion: math.MinInt32 + 1}, 0)
	replay(wrapped, write, 0)
	if l.Mismatch != 0 || string(l.Tree.Get("/a").Data) != "kept" || l.Tree.Get("/").CVersion != math.MaxInt32 {
		t.Errorf("mismatch at %d, with %+v and %+v", l.Mismatch, l.Tree.Get("/"), l.Tree.Get("/a"))
	}

	replay(l.Tree, write, 0) // From here on, the leader's counter has stopped too.
	if replay(l.Tree, write, 1); l.Mismatch != 4 {
		t.Errorf("a later wrong digest gave a mismatch at %d", l.Mismatch)
	}
}
