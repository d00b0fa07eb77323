package diff

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/cli/txlog"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

// Writes holds the last write to each znode that differs, by path, or the last by a wanted author who made any. It is nil where that is unknown.
type Writes map[string]*write

// write is a transaction's effect on one znode. Programs read its JSON.
type write struct {
	Zxid    txlog.ID    `json:"zxid"`
	Time    time.Time   `json:"time"`
	Session txlog.ID    `json:"session"`
	Author  *txn.Author `json:"author,omitempty"`
	// IsShared says that another author wrote to the znode too, and so may have made some of the difference.
	IsShared bool `json:"shared,omitempty"`
	op       proto.Op
}

// trail is what the transactions between two moments did to one znode.
type trail struct {
	last, lastWanted *write
	isShared         bool
	isDoubtful       bool // A write may have been a wanted author's.
}

func (t *trail) add(w *write, wanted txlog.AuthorFilter) {
	t.isShared = t.isShared || t.last != nil && !isSameAuthor(t.last.Author, w.Author)
	isWanted, isDoubtful := wanted.Match(w.Author)
	if t.last, t.isDoubtful = w, t.isDoubtful || isDoubtful; isWanted {
		t.lastWanted = w
	}
}

func isSameAuthor(a, b *txn.Author) bool {
	return a == b || a != nil && b != nil && a.Role == b.Role && a.Address == b.Address && slices.Equal(a.Users, b.Users)
}

// pick returns the write to show for a znode that ends as n. One before gapEnd may not have been the last, or may be missing.
func (t *trail) pick(n *tree.Node, gapEnd bucket.Zxid) *write {
	if t.last == nil || t.last.Zxid <= txlog.ID(gapEnd) || !t.last.explains(n) || t.lastWanted == nil && (t.isDoubtful || gapEnd != 0) {
		return nil
	}
	w := cmp.Or(t.lastWanted, t.last)
	w.IsShared = t.isShared
	return w
}

// explains reports whether w left a znode as n, which is nil if it is gone. A fork
// changes the tree with no transaction, and a closeSession need not list its deletes.
func (w *write) explains(n *tree.Node) bool {
	if w.op.IsDelete() {
		return n == nil
	}
	return n != nil && (w.op == proto.OpSetACL || n.Mzxid == int64(w.Zxid))
}

// FindWrites reads the transactions that lead from one moment to the other.
func FindWrites(ctx context.Context, b *bucket.Bucket, root string, before, after restore.Moment, wanted txlog.AuthorFilter, progress io.Writer) (Writes, error) {
	r := writeReader{trails: map[string]*trail{}, wanted: wanted, progress: progress, reported: time.Now()}
	for c := range changes(root, before.Subtree, after.Subtree) {
		r.trails[c.path] = new(trail)
	}
	writes := make(Writes, len(r.trails))
	if len(r.trails) == 0 {
		return writes, nil
	}
	timelines, err := b.Timelines(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range lineage(timelines, before.Zxid, after.Zxid) {
		r.authors, r.reached, r.last = txlog.AuthorsInBucket(ctx, b, s.timeline), s.after, s.last
		err := b.ReadLog(ctx, s.timeline, bucket.Target{Zxid: s.after + 1}, &r)
		if err = cmp.Or(err, r.err); err != nil {
			return nil, fmt.Errorf("read who made the changes: %w", err)
		}
		if r.reached < s.last {
			r.Gap(r.reached, s.last, nil)
		}
	}
	for c := range changes(root, before.Subtree, after.Subtree) {
		writes[c.path] = r.trails[c.path].pick(c.after, r.gapEnd)
	}
	return writes, nil
}

// stretch is the transactions of a timeline after one zxid, up to and including the other.
type stretch struct {
	timeline    bucket.Timeline
	after, last bucket.Zxid
}

// lineage returns the history of the tree at last, oldest first. It leaves out what forks left behind.
func lineage(timelines []bucket.Timeline, after, last bucket.Zxid) (all []stretch) {
	for _, t := range slices.Backward(timelines) {
		if after < last && t.Base <= last {
			all, last = append(all, stretch{t, max(after, t.Base), last}), t.ForkedAt
		}
	}
	slices.Reverse(all)
	return all
}

// writeReader is the [bucket.LogHandler] for each stretch in turn.
type writeReader struct {
	trails        map[string]*trail // Of the znodes that differ, by path.
	wanted        txlog.AuthorFilter
	authors       *txlog.AuthorFinder
	reached, last bucket.Zxid
	gapEnd        bucket.Zxid
	txn           txn.Txn
	err           error

	progress io.Writer
	reported time.Time
}

func (r *writeReader) Record(record wal.Record) bool {
	if record.Zxid() > int64(r.last) {
		return false
	}
	r.reached = bucket.Zxid(record.Zxid())
	r.report()
	x := &r.txn
	author, err := r.authors.Next(record)
	if r.err = cmp.Or(err, x.Decode(record)); r.err != nil {
		return false
	}
	for _, c := range x.Changes() {
		if t := r.trails[c.Path]; t != nil {
			t.add(&write{Zxid: txlog.ID(x.Zxid), Time: record.Time().UTC(), Session: txlog.ID(x.Session), Author: author, op: c.Type}, r.wanted)
		}
	}
	return r.reached < r.last
}

func (r *writeReader) Gap(after, last bucket.Zxid, _ error) bool {
	if after < r.last {
		r.gapEnd = min(last, r.last)
	}
	return last < r.last
}

func (r *writeReader) report() {
	const clockEvery = 1 << 12
	if r.reached%clockEvery == 0 && time.Since(r.reported) >= time.Second {
		r.reported = time.Now()
		fmt.Fprintf(r.progress, "Looking for authors at %s of %s; --no-authors skips this\n", r.reached, r.last)
	}
}
