package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/wal"
)

// RestorePlan is what a restore would do, were the bucket to stay as it is.
type RestorePlan struct {
	// Point is where it would end, and Tip where the timeline does.
	Point Point
	Tip   Zxid
	// Snapshot is where it would start.
	Snapshot Zxid
	// SnapshotSize is that one's, uncompressed.
	SnapshotSize int64
	Segments     int
	Bytes        int64
}

// PlanRestore finds the point that target names. It reads labels and a segment or
// two, so it cannot see damage in the other objects. It fails as a restore would.
func (b *Bucket) PlanRestore(ctx context.Context, t Timeline, target Target) (plan RestorePlan, err error) {
	v, err := b.view(ctx, t)
	if err != nil {
		return plan, err
	}
	var wanted int64
	err = v.try(ctx, func() (err error) {
		wanted = v.zxidOf(target)
		if !target.Time.IsZero() {
			if wanted, err = v.zxidAt(ctx, target.Time); err != nil {
				return err
			}
		}
		point, err := v.locate(ctx, wanted)
		if err != nil {
			return err
		}
		route, err := v.routeTo(int64(point.Zxid))
		if err != nil {
			return err
		}
		base, err := b.label(ctx, route[0].key)
		if err == nil {
			plan = RestorePlan{point, Zxid(v.tip), Zxid(route[0].last), base.Size, len(route) - 1, totalSize(route)}
		}
		return tagUnusable(route[0], err)
	})
	if errors.Is(err, errNoRoute) {
		if err = b.CheckNotExpired(ctx, t); !errors.Is(err, ErrNoPoint) {
			err = v.explainNoRoute(ctx, target, wanted)
		}
	}
	return plan, err
}

func (v *timelineView) zxidOf(target Target) int64 { return cmp.Or(int64(target.Zxid), v.tip) }

func (v *timelineView) explainNoRoute(ctx context.Context, target Target, wanted int64) error {
	switch {
	case wanted > v.tip && !v.isOpenEnded():
		return v.explainPastTip(ctx, Zxid(wanted))
	case wanted == v.tip && (target.Time.IsZero() || !v.isOpenEnded()):
		return v.explainLostTip()
	case target.Time.IsZero():
		return v.explainLostPoint(ctx, target.Zxid.String(), wanted)
	}
	return v.explainLostPoint(ctx, base.FormatTime(target.Time), wanted)
}

// zxidAt returns the last transaction made by a time. If that falls in a gap,
// it returns errNoRoute and the last transaction before the gap.
func (v *timelineView) zxidAt(ctx context.Context, at time.Time) (int64, error) {
	by, after, err := v.splitAt(ctx, v.usable.segments, at)
	if err != nil {
		return 0, err
	}
	// The answer is at least known and at most bound.
	known, bound := furthest(by).last, v.tip
	if len(after) > 0 {
		holder := slices.MinFunc(after, func(a, b objectInfo) int { return cmp.Compare(a.after, b.after) })
		last, _, err := v.splitSegment(ctx, holder, func(record wal.Record) bool { return record.Time().After(at) })
		if err != nil || int64(last.Zxid) > holder.after {
			return int64(last.Zxid), err
		}
		bound = holder.after
	}
	if known >= bound {
		return bound, nil
	}
	taken, _, err := v.splitAt(ctx, v.usable.snapshots, at)
	if err != nil || len(taken) == 0 {
		return known, cmp.Or(err, errNoRoute)
	}
	newest, err := v.end(ctx, taken[len(taken)-1])
	if err != nil || int64(newest.Zxid) >= bound && !v.isOpenEnded() || newest.Time.Equal(at) {
		return min(int64(newest.Zxid), bound), err
	}
	return max(known, int64(newest.Zxid)), errNoRoute
}

// locate returns the point of a zxid. The start of an epoch, which is what a
// new leader reports and what precedes its first write, is the point before it.
func (v *timelineView) locate(ctx context.Context, wanted int64) (Point, error) {
	holder := slices.IndexFunc(v.usable.segments, func(o objectInfo) bool { return o.after < wanted && wanted <= o.last })
	var last, next Point
	if holder >= 0 {
		var err error
		last, next, err = v.splitSegment(ctx, v.usable.segments[holder], func(record wal.Record) bool { return record.Zxid() > wanted })
		if err != nil || int64(last.Zxid) == wanted {
			return last, err
		}
	}
	switch i := slices.IndexFunc(v.usable.snapshots, func(o objectInfo) bool { return o.last == wanted }); {
	case i >= 0:
		return v.end(ctx, v.usable.snapshots[i])
	case holder < 0:
		return Point{}, errNoRoute
	case wanted == zxid.Make(zxid.Epoch(int64(next.Zxid)), 0):
		return v.locate(ctx, int64(last.Zxid))
	}
	return Point{}, fmt.Errorf("%w: %s has no transaction %s: it goes from %s to %s", ErrNoPoint, v, Zxid(wanted), last.Zxid, next.Zxid)
}

// splitSegment returns the first record of a segment for which past is true, and the
// point before that record. This point has no time if it precedes the segment.
func (v *timelineView) splitSegment(ctx context.Context, segment objectInfo, past func(wal.Record) bool) (last, next Point, err error) {
	last.Zxid = Zxid(segment.after)
	consume := func(o objectInfo, r io.Reader) error {
		return eachRecord(r, o.after, o.last, func(record wal.Record) (bool, error) {
			if past(record) {
				next = pointOf(record)
				return false, nil
			}
			last = pointOf(record)
			return true, nil
		})
	}
	err = v.fetch(ctx, download{route: []objectInfo{segment}, consume: consume})
	return last, next, err
}

// Tip returns the last zxid that t is known to have had, even if it is lost.
func (b *Bucket) Tip(ctx context.Context, t Timeline) (Zxid, error) {
	v, err := b.view(ctx, t)
	if err != nil {
		return 0, err
	}
	return Zxid(v.tip), nil
}

// CheckNotExpired returns [ErrNoPoint] if a later timeline has replaced t, and
// none of t's history is left.
func (b *Bucket) CheckNotExpired(ctx context.Context, t Timeline) error {
	if v, err := b.view(ctx, t); err != nil || len(v.usable.snapshots)+len(v.usable.segments) > 0 {
		return err
	}
	all, err := b.Timelines(ctx)
	if err != nil {
		return err
	}
	for _, later := range slices.DeleteFunc(all, func(other Timeline) bool { return other.Timeline <= t.Timeline }) {
		l, _, err := b.listTimeline(ctx, later)
		if err != nil {
			return err
		}
		if len(l.snapshots) > 0 {
			return fmt.Errorf("%w: all of timeline %d in %s has expired or been lost; the next point is zxid %s, in timeline %d",
				ErrNoPoint, t.Timeline, b, Zxid(l.snapshots[0].last), later.Timeline)
		}
	}
	return nil
}
