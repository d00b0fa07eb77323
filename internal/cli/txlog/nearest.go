package txlog

import (
	"context"
	"slices"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/wal"
)

// nearest is the points on both sides of a filter's range. Either is zero if there is none.
type nearest struct {
	before, after bucket.Point
	hasAnyInside  bool
}

func pointOf(record wal.Record) bucket.Point {
	return bucket.Point{Zxid: bucket.Zxid(record.Zxid()), Time: record.Time().UTC()}
}

// isRangeEmpty reports whether the listing is empty because of its range, which may have been mistyped.
func (l *lister) isRangeEmpty() bool {
	f := l.Filter
	return l.err == nil && !l.nearest.hasAnyInside && (f.start() != bucket.Target{} || f.ToZxid != 0 || !f.ToTime.IsZero())
}

func (l *lister) warnOfEmptyRange() {
	var sides []any
	for i, p := range []bucket.Point{l.nearest.before, l.nearest.after} {
		if p.Zxid != 0 {
			sides = append(sides, []string{"before", "after"}[i], p.Zxid.String()+" at "+base.FormatTime(p.Time))
		}
	}
	l.Log.Warn("no transaction is in that range; these are the nearest points", sides...)
}

// lastBeforeInBucket returns the zero value if it finds none, since it only adds to a warning.
func lastBeforeInBucket(ctx context.Context, b *bucket.Bucket, timelines []bucket.Timeline, start bucket.Target) bucket.Point {
	for _, t := range slices.Backward(timelines) {
		for _, target := range []bucket.Target{start, {}} { // A start that is past the tip has no plan.
			plan, err := b.PlanRestore(ctx, t, target)
			if p := plan.Point; err == nil && (p.Zxid <= start.Zxid || p.Time.Before(start.Time)) {
				return p
			}
		}
	}
	return bucket.Point{}
}

// lastBeforeInDirectory is as lastBeforeInBucket.
func lastBeforeInDirectory(ctx context.Context, d Directory, logs []wal.File, start int64) (last bucket.Point) {
	_ = d.ReadLog(ctx, bucket.Zxid(wal.From(logs, start-1)[0].FirstZxid), visitor(func(record wal.Record) bool {
		if record.Zxid() < start {
			last = pointOf(record)
		}
		return record.Zxid() < start
	}))
	return last
}
