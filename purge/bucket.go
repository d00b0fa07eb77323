package purge

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// This file decides which objects a bucket can do without. It does no
// I/O and reads no clock.
//
// Invariant: a plan deletes nothing that a restore to a point inside the window
// needs, and nor does any part of a plan.

const (
	// Truncating a time to these gives midnight UTC, and that of a Monday.
	day  = 24 * time.Hour
	week = 7 * day

	// longestFork is how long a base may wait for its timeline's record.
	longestFork = day
)

// BucketPolicy says what to keep. An object stays if any field keeps it.
type BucketPolicy struct {
	// Window is how far back every transaction stays restorable.
	Window time.Duration
	// Snapshots is how many of the newest stay, with the logs that follow them.
	Snapshots int
	// Daily and Weekly keep the first snapshot of so many days and weeks, without
	// its logs. Only those that have a snapshot count, so an idle server loses none.
	Daily, Weekly int
}

// Listing is what a bucket holds.
type Listing struct {
	// Timelines are oldest first. The last is the current one.
	Timelines []Timeline
	// Orphans are bases whose timeline was never created.
	Orphans []Snapshot
}

// Timeline holds each kind of object in the order of history.
type Timeline struct {
	Number    int
	Ended     time.Time // It means nothing for the current timeline.
	Heartbeat string    // Its key, if it exists.
	Snapshots []Snapshot
	Segments  []Segment
}

// Snapshot is the state at Zxid.
type Snapshot struct {
	Key   string
	Zxid  int64
	Taken time.Time // Zero if it is damaged, and so counts for nothing.
}

// Segment holds transactions up to Last.
type Segment struct {
	Key  string
	Last int64
}

// Deletion is an object to delete, and why.
type Deletion struct{ Key, Reason string }

// PlanBucket is what to delete.
type PlanBucket struct {
	// Bases are the snapshots that the plan counts on. If one proves damaged,
	// the plan is void.
	Bases []string
	// First must be gone before Then is begun, so that no snapshot or heartbeat
	// promises logs that are missing.
	First, Then []Deletion
}

// Plan returns what p does not keep of l at the time now.
func (p BucketPolicy) Plan(l Listing, now time.Time) (plan PlanBucket) {
	var good []Snapshot
	for _, t := range l.Timelines {
		good = append(good, t.goodSnapshots()...)
	}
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
		c := t.cut(start, isCurrent || !t.Ended.Before(start), newest)
		if deletes := plan.add(t, c, periodic); c.base != "" && (deletes || isCurrent) {
			plan.Bases = append(plan.Bases, c.base)
		}
	}
	for _, s := range l.Orphans {
		if !s.Taken.IsZero() && now.Sub(s.Taken) > max(p.Window, longestFork) {
			plan.First = append(plan.First, Deletion{s.Key, fmt.Sprintf("the base of a fork that failed at %s", format(s.Taken))})
		}
	}
	if len(plan.First)+len(plan.Then) == 0 {
		return PlanBucket{}
	}
	return plan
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

func (t Timeline) cut(start time.Time, inWindow bool, newest map[string]bool) cut {
	good := t.goodSnapshots()
	// Two shippers' clocks can disagree, so the first snapshot in the window decides.
	base := slices.IndexFunc(good, func(s Snapshot) bool { return s.Taken.After(start) })
	switch {
	case inWindow && len(good) == 0:
		return cut{zxid: keepAll}
	case base == 0:
		return cut{zxid: keepAll, base: good[0].Key}
	case base > 0:
		base--
	case inWindow:
		base = len(good) - 1
	default:
		base = len(good)
	}
	if counted := slices.IndexFunc(good, func(s Snapshot) bool { return newest[s.Key] }); counted >= 0 {
		base = min(base, counted)
	}
	if base == len(good) {
		return cut{zxid: keepNone, reason: fmt.Sprintf("timeline %d ended at %s, before the window", t.Number, format(t.Ended))}
	}
	s := good[base]
	return cut{s.Zxid, s.Key, fmt.Sprintf("precedes snapshot %s, taken at %s, before the window", zxid.Hex(s.Zxid), format(s.Taken))}
}

// add deletes what precedes c, and reports whether there was any.
func (plan *PlanBucket) add(t Timeline, c cut, periodic map[string]bool) bool {
	before := len(plan.First) + len(plan.Then)
	if c.zxid == keepNone && t.Heartbeat != "" {
		plan.First = append(plan.First, Deletion{t.Heartbeat, c.reason})
	}
	for _, s := range t.Snapshots {
		if s.Zxid < c.zxid && !periodic[s.Key] {
			plan.First = append(plan.First, Deletion{s.Key, c.reason})
		}
	}
	for _, s := range t.Segments {
		if s.Last <= c.zxid {
			plan.Then = append(plan.Then, Deletion{s.Key, c.reason})
		}
	}
	return len(plan.First)+len(plan.Then) > before
}

func format(t time.Time) string { return t.UTC().Format(time.RFC3339) }
