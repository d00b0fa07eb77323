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

// Writes holds the last write to each znode that differs, by path. It is nil where that is unknown.
type Writes map[string]*write

// write is a transaction's effect on one znode. Programs read its JSON.
type write struct {
	Zxid    txlog.ID    `json:"zxid"`
	Time    time.Time   `json:"time"`
	Session txlog.ID    `json:"session"`
	Author  *txn.Author `json:"author,omitempty"`
	op      proto.Op
}

// explains reports whether w left a znode as n, which is nil if it is gone. A fork
// changes the tree with no transaction, and a closeSession need not list its deletes.
func (w *write) explains(n *tree.Node) bool {
	if w.op == proto.OpDelete || w.op == proto.OpDeleteContainer {
		return n == nil
	}
	return n != nil && (w.op == proto.OpSetACL || n.Mzxid == int64(w.Zxid))
}

// FindWrites reads the transactions that lead from one moment to the other.
func FindWrites(ctx context.Context, b *bucket.Bucket, root string, before, after restore.Moment, progress io.Writer) (Writes, error) {
	r := writeReader{writes: Writes{}, progress: progress, reported: time.Now()}
	for c := range changes(root, before.Subtree, after.Subtree) {
		r.writes[c.path] = nil
	}
	if len(r.writes) == 0 {
		return r.writes, nil
	}
	timelines, err := b.Timelines(ctx)
	if err != nil {
		return nil, err
	}
	for _, s := range lineage(timelines, before.Zxid, after.Zxid) {
		r.authors, r.reached, r.last = txlog.AuthorsInBucket(ctx, b, s.timeline), s.after, s.last
		if err := cmp.Or(b.ReadLog(ctx, s.timeline, bucket.Target{Zxid: s.after + 1}, &r), r.err); err != nil {
			return nil, fmt.Errorf("read who made the changes: %w", err)
		}
		if r.reached < s.last {
			r.Gap(r.reached, s.last, nil)
		}
	}
	for c := range changes(root, before.Subtree, after.Subtree) {
		if w := r.writes[c.path]; w != nil && (w.Zxid <= txlog.ID(r.gapEnd) || !w.explains(c.after)) {
			r.writes[c.path] = nil
		}
	}
	return r.writes, nil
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
	writes        Writes
	authors       *txlog.AuthorFinder
	reached, last bucket.Zxid
	gapEnd        bucket.Zxid // A write before it may not have been the last.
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
	if r.err = cmp.Or(err, x.Decode(record)); r.err != nil || x.Failed() {
		return r.err == nil
	}
	note := func(op proto.Op, path string) {
		if _, differs := r.writes[path]; differs && op != proto.OpCheck {
			r.writes[path] = &write{txlog.ID(x.Zxid), record.Time().UTC(), txlog.ID(x.Session), author, op}
		}
	}
	note(x.Type, x.Path)
	for _, part := range x.Parts {
		note(part.Type, part.Path)
	}
	for _, path := range x.Ephemerals {
		note(proto.OpDelete, path)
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
