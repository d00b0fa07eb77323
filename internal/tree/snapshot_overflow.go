package tree

import (
	"math"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/txn"
)

// overflowsACounter reports whether x, which t has applied, asks a sequence counter to
// pass its limit. The counter stays there, but the leader's digests are of a tree in which
// it has wrapped: Apache's while that write is in flight, and our first release's for good.
func overflowsACounter(x *txn.Txn, t *Tree) bool {
	overflows := func(c txn.Change) bool {
		var parent Node
		return c.Type.IsCreate() && c.ParentCVersion < txn.NextCVersion && t.Load(Parent(c.Path), &parent) && parent.CVersion == math.MaxInt32
	}
	return overflows(x.Change) || slices.ContainsFunc(x.Parts, overflows)
}
