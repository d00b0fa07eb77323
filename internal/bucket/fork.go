package bucket

import (
	"context"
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

// epochLeap puts a fork's epoch beyond any that lost history can have reached,
// so no zxid is used twice and no client is refused for having seen a later one.
const epochLeap = 1 << 16

// ErrEpochsExhausted means that there is no room for another fork's epoch.
var ErrEpochsExhausted = errors.New("this cluster has forked so often that its epochs have run out: copy its znodes to a new cluster")

// Fork makes base the start of the timeline next: it calls [CutTree], unless next is
// a [FirstBoot], then [StampTree] and [Bucket.Create]. It changes base even if it
// fails. It returns next with its Base set.
func (b *Bucket) Fork(ctx context.Context, next Timeline, base *tree.Tree, seen int64, withDigest bool) (Timeline, error) {
	if next.Origin != FirstBoot {
		if err := CutTree(base, seen); err != nil {
			return next, err
		}
	}
	StampTree(base, next.Identity)
	next.Base = Zxid(base.Zxid())
	return next, b.Create(ctx, next, SnapshotOf(base.Freeze(), withDigest))
}

// CutTree takes t to the start of an epoch far above its own and that of seen, the
// latest zxid known anywhere. It ends every session, so that no client trusts a
// lock or a watch from history that may be lost.
func CutTree(t *tree.Tree, seen int64) error {
	epoch := zxid.Epoch(max(seen, t.Zxid())) + epochLeap
	if epoch > math.MaxInt32 {
		return ErrEpochsExhausted
	}
	open := maps.Collect(t.Sessions())
	var outcome tree.Outcome
	// Session 0 owns nothing, and moves the zxid of a tree that has no sessions.
	for _, id := range slices.Concat(slices.Collect(t.Owners()), slices.Collect(maps.Keys(open)), []int64{0}) {
		t.Apply(&txn.Txn{Header: txn.Header{Session: id, Zxid: zxid.Make(epoch, 0)}, Change: txn.Change{Type: proto.OpCloseSession}}, &outcome)
	}
	return nil
}

// IsForkBetween reports whether a [CutTree] lies between two zxids. It allows half
// of the leap for a cut that was made from further back than earlier.
func IsForkBetween(earlier, later int64) bool {
	return zxid.Epoch(later)-zxid.Epoch(earlier) >= epochLeap/2
}

// StampTree ties a tree that is new, or just cut, to a timeline.
func StampTree(t *tree.Tree, id Identity) {
	t.Apply(&txn.Txn{
		Header: txn.Header{Zxid: max(t.Zxid(), zxid.Next(0)), TimeMs: clock.Now().UnixMilli()},
		Change: tree.NewOutstanding(t).IdentityChange(id.Bytes()),
	}, &tree.Outcome{})
}

// SnapshotOf returns v in the form that a bucket stores.
func SnapshotOf(v *tree.View, withDigest bool) Snapshot {
	return Snapshot{Zxid: v.Zxid, Write: func(w io.Writer) error { return tree.WriteSnapshot(w, snapshot.Plain, v, withDigest) }}
}
