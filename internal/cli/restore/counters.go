package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// raiseCounters gives each znode of the restored tree the highest sequence counter
// that its path has had since, in this timeline or a later one. Clients have been
// given those names, though the restore leaves their creates behind.
func (s *source) raiseCounters(ctx context.Context, restored *tree.Tree, report *table) (err error) {
	timelines := []bucket.Timeline{s.timeline}
	if s.timeline.Timeline != s.newest.Timeline {
		if timelines, err = s.From.Timelines(ctx); err != nil {
			return unchanged(err)
		}
	} else if s.Point.Zxid >= s.Tip {
		return nil
	}
	fmt.Fprintln(s.Prompt, "Reading the later history for sequence counters")
	for _, t := range timelines {
		if t.Timeline < s.timeline.Timeline {
			continue
		}
		reader := counterReader{tree: restored}
		if err := reader.read(ctx, s.From, t, s.Point.Zxid); err != nil {
			return unchanged(err)
		}
		for _, g := range reader.gaps {
			report.add("Warning", "the log after %s, up to %s, has expired or is damaged, so sequence counters come from the snapshots "+
				"there; a znode that was deleted in that time may have had a higher one", g.after, g.last)
		}
	}
	return nil
}

type gap struct{ after, last bucket.Zxid }

// counterReader raises a tree's counters to those of one timeline.
type counterReader struct {
	tree *tree.Tree
	gaps []gap
	// unverified has a snapshot's higher counters, until its checksum has passed.
	unverified map[string]int32
}

// read goes through the log after a zxid, and the snapshots that the log does not lead to.
func (r *counterReader) read(ctx context.Context, from *bucket.Bucket, t bucket.Timeline, after bucket.Zxid) error {
	if err := from.ReadLog(ctx, t, bucket.Target{Zxid: after + 1}, r); err != nil {
		return err
	}
	snapshots, err := from.Snapshots(ctx, t)
	if err != nil {
		return err
	}
	for _, zxid := range snapshots {
		if zxid <= after || zxid != t.Base && !r.isInGap(zxid) {
			continue
		}
		_, err := from.RestoreWith(ctx, t, r, bucket.RestoreOptions{To: zxid})
		if errors.Is(err, bucket.ErrDamaged) || errors.Is(err, bucket.ErrNoPoint) {
			continue // Skip it, as if it had expired.
		} else if err != nil {
			return err
		}
		for path, counter := range r.unverified {
			r.tree.RaiseCounter(path, counter)
		}
	}
	return nil
}

func (r *counterReader) isInGap(zxid bucket.Zxid) bool {
	return slices.ContainsFunc(r.gaps, func(g gap) bool { return g.after < zxid && zxid <= g.last })
}

func (r *counterReader) Gap(after, last bucket.Zxid, _ error) bool {
	r.gaps = append(r.gaps, gap{after, last})
	return true
}

// Record goes on past a transaction that it cannot read, which may be the reason for the restore.
func (r *counterReader) Record(record wal.Record) bool {
	if err := r.Apply(record); err != nil {
		return r.Gap(bucket.Zxid(record.Zxid()-1), bucket.Zxid(record.Zxid()), err)
	}
	return true
}

func (r *counterReader) Apply(record wal.Record) error {
	var x txn.Txn
	if err := x.Decode(record); err != nil || x.Failed() {
		return err
	}
	for _, change := range append(x.Parts, x.Change) {
		if change.Type.IsCreate() {
			r.tree.RaiseCounter(tree.Parent(change.Path), change.ParentCVersion)
		}
	}
	return nil
}

func (r *counterReader) LoadSnapshot(in io.Reader, c snapshot.Compression, _ int64) error {
	r.unverified = map[string]int32{}
	var old tree.Node
	_, err := snapshot.Read(in, c, func(snapshot.Header) {}, func(n snapshot.Node) error {
		if n.Stat.CVersion > 0 && r.tree.Load(n.Path, &old) && n.Stat.CVersion > old.CVersion {
			r.unverified[n.Path] = n.Stat.CVersion
		}
		return nil
	})
	return err
}
