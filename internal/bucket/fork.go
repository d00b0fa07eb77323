package bucket

import (
	"errors"
	"io"
	"maps"
	"math"
	"slices"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
)

// This file turns a tree into the base of a new history, after the old one
// has lost writes or been wound back.

// epochLeap puts a fork's epoch beyond any that lost history can have reached,
// so no zxid is used twice and no client is refused for having seen a later one.
const epochLeap = 1 << 16

// CutTree takes t to the start of an epoch far above its own and that of seen, the
// latest zxid known anywhere. It ends every session, so that no client trusts a
// lock or a watch from history that may be lost, and returns how many there were.
func CutTree(t *tree.Tree, seen int64) (sessions int, err error) {
	epoch := zxid.Epoch(max(seen, t.Zxid())) + epochLeap
	if epoch > math.MaxInt32 {
		return 0, errors.New("this cluster has forked so often that its epochs have run out: copy its znodes to a new cluster")
	}
	open := maps.Collect(t.Sessions())
	var outcome tree.Outcome
	// Session 0 owns nothing, and moves the zxid of a tree that has no sessions.
	for _, id := range slices.Concat(slices.Collect(t.Owners()), slices.Collect(maps.Keys(open)), []int64{0}) {
		t.Apply(&txn.Txn{Header: txn.Header{Session: id, Zxid: zxid.Make(epoch, 0)}, Change: txn.Change{Type: proto.OpCloseSession}}, &outcome)
	}
	return len(open), nil
}

// StampTree ties a tree that is new, or just cut, to a timeline.
func StampTree(t *tree.Tree, id Identity) {
	t.Apply(&txn.Txn{
		Header: txn.Header{Zxid: max(t.Zxid(), zxid.Next(0)), TimeMs: clock.Now().UnixMilli()},
		Change: tree.NewDraft(t).IdentityChange(id.Bytes()),
	}, &tree.Outcome{})
}

// SnapshotOf returns v in the form that an archive stores.
func SnapshotOf(v *tree.View, withDigest bool) Snapshot {
	return Snapshot{Zxid: v.Zxid, Write: func(w io.Writer) error { return tree.WriteSnapshot(w, snapshot.Plain, v, withDigest) }}
}
