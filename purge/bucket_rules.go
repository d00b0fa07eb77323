package purge

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

const (
	// Truncating a time to these gives midnight UTC, and that of a Monday.
	day  = 24 * time.Hour
	week = 7 * day

	// longestFork is how long a base may wait for its timeline's record.
	longestFork = day
)

// Plan returns what p does not keep of l at the time now.
func (p BucketPolicy) Plan(l BucketListing, now time.Time) (plan BucketPlan) {
	var good []Snapshot
	for _, t := range l.Timelines {
		good = append(good, t.goodSnapshots()...)
	}
	// The snapshots that a count keeps, by key: with their logs, and without.
	newest, periodic := map[string]bool{}, map[string]bool{}
	for _, s := range good[max(len(good)-p.Snapshots, 0):] {
		newest[s.Key] = true
	}
	for _, s := range slices.Concat(firstOfEach(good, day, p.Daily), firstOfEach(good, week, p.Weekly)) {
		periodic[s.Key] = true
	}

	start := now.Add(-p.Window)
	for i, t := range l.Timelines {
		isCurrent := i == len(l.Timelines)-1
		c := t.cut(start, isCurrent || !t.ended().Before(start), newest)
		if deletes := plan.add(l, t, c, periodic); c.base != "" && (deletes || isCurrent) {
			plan.Bases = append(plan.Bases, c.base)
		}
	}
	for _, s := range l.Orphans {
		if !s.Taken.IsZero() && now.Sub(s.Taken) > max(p.Window, longestFork) {
			plan.First = append(plan.First, l.deletion(s.Key, "the base of a fork that failed at "+base.FormatTime(s.Taken)))
		}
	}
	if len(plan.First)+len(plan.Then) == 0 {
		return BucketPlan{}
	}
	return plan
}

func (l BucketListing) deletion(key, reason string) Deletion {
	return Deletion{key, l.Sizes[key], reason}
}

// ended can be after t was replaced: a server that was cut off may have gone on shipping.
func (t Timeline) ended() time.Time {
	if t.LastWrite.After(t.Replaced) {
		return t.LastWrite
	}
	return t.Replaced
}

func (t Timeline) goodSnapshots() []Snapshot {
	return slices.DeleteFunc(slices.Clone(t.Snapshots), func(s Snapshot) bool { return s.Taken.IsZero() })
}

// firstOfEach returns the first snapshot of each of the last n periods that have one.
func firstOfEach(snapshots []Snapshot, period time.Duration, n int) []Snapshot {
	firsts := slices.Clone(snapshots)
	slices.SortStableFunc(firsts, func(a, b Snapshot) int { return a.Taken.Compare(b.Taken) })
	firsts = slices.CompactFunc(firsts, func(a, b Snapshot) bool { return a.Taken.Truncate(period).Equal(b.Taken.Truncate(period)) })
	return firsts[max(len(firsts)-n, 0):]
}

// cut is where a timeline's history begins after a purge.
type cut struct {
	zxid   int64
	base   string // The oldest good snapshot from there on, if there is one.
	reason string // Why what precedes it can go.
}

const keepAll, keepNone = math.MinInt64, math.MaxInt64

// cut keeps the last good snapshot before the window's start, or an older one that
// is among the newest. A timeline that ended before the window needs no other.
func (t Timeline) cut(start time.Time, inWindow bool, newest map[string]bool) cut {
	good := t.goodSnapshots()
	// Two shippers' clocks can disagree, so the first snapshot in the window decides.
	first := slices.IndexFunc(good, func(s Snapshot) bool { return s.Taken.After(start) })
	switch {
	case inWindow && len(good) == 0:
		return cut{zxid: keepAll}
	case first == 0:
		return cut{zxid: keepAll, base: good[0].Key}
	case first > 0:
		first--
	case inWindow:
		first = len(good) - 1
	default:
		first = len(good)
	}
	if counted := slices.IndexFunc(good, func(s Snapshot) bool { return newest[s.Key] }); counted >= 0 {
		first = min(first, counted)
	}
	if first == len(good) {
		return cut{zxid: keepNone, reason: fmt.Sprintf("timeline %d ended at %s, before the window", t.Number, base.FormatTime(t.ended()))}
	}
	s := good[first]
	return cut{s.Zxid, s.Key, fmt.Sprintf("precedes snapshot %s, taken at %s, before the window", zxid.Hex(s.Zxid), base.FormatTime(s.Taken))}
}

// add deletes what precedes c, and reports whether there was any.
func (plan *BucketPlan) add(l BucketListing, t Timeline, c cut, periodic map[string]bool) bool {
	before := len(plan.First) + len(plan.Then)
	if c.zxid == keepNone && t.Heartbeat != "" {
		plan.First = append(plan.First, l.deletion(t.Heartbeat, c.reason))
	}
	for _, s := range t.Snapshots {
		if s.Zxid < c.zxid && !periodic[s.Key] {
			plan.First = append(plan.First, l.deletion(s.Key, c.reason))
		}
	}
	for _, s := range t.Segments {
		if s.Last <= c.zxid {
			plan.Then = append(plan.Then, l.deletion(s.Key, c.reason))
		}
	}
	return len(plan.First)+len(plan.Then) > before
}
