package purge

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

var now = time.Date(2026, time.March, 18, 12, 0, 0, 0, time.UTC) // A Wednesday.

// history is a random bucket, with the facts that a listing hides.
type history struct {
	BucketListing
	made  []map[int64]time.Time // By timeline and zxid.
	after map[string]int64      // By a segment's key.
}

// newHistory has idle spells, overlaps, gaps and damaged snapshots.
func newHistory(r *rand.Rand) history {
	h := history{after: map[string]int64{}}
	clock := now.Add(-time.Duration(r.IntN(40*24)) * time.Hour)
	for n := range 1 + r.IntN(4) {
		t := Timeline{Number: n + 1, Heartbeat: fmt.Sprint(n, "/heartbeat")}
		made := map[int64]time.Time{}
		for z := range int64(1 + r.IntN(30)) {
			if clock = clock.Add(time.Duration(r.ExpFloat64() * float64(12*time.Hour))); clock.After(now) {
				clock = now
			}
			made[z] = clock
			for range min(z, int64(1+r.IntN(2)-r.IntN(20)/19)) {
				key := fmt.Sprintf("%d/log/%d/%d", n, z, len(t.Segments))
				t.Segments, h.after[key] = append(t.Segments, Segment{key, z}), max(z-1-r.Int64N(3), 0)
			}
			if z == 0 || r.IntN(4) == 0 {
				s := Snapshot{fmt.Sprintf("%d/snapshot/%d", n, z), z, clock.Add(time.Duration(r.IntN(600)) * time.Minute)}
				if r.IntN(8) == 0 {
					s.Taken = time.Time{}
				}
				t.Snapshots = append(t.Snapshots, s)
			}
		}
		t.Replaced = clock
		h.Timelines, h.made = append(h.Timelines, t), append(h.made, made)
	}
	return h
}

func (h history) without(deletions ...Deletion) history {
	gone := map[string]bool{}
	for _, d := range deletions {
		gone[d.Key] = true
	}
	h.Timelines = slices.Clone(h.Timelines)
	for i := range h.Timelines {
		t := &h.Timelines[i]
		t.Snapshots = slices.DeleteFunc(slices.Clone(t.Snapshots), func(s Snapshot) bool { return gone[s.Key] })
		t.Segments = slices.DeleteFunc(slices.Clone(t.Segments), func(s Segment) bool { return gone[s.Key] })
		if gone[t.Heartbeat] {
			t.Heartbeat = ""
		}
	}
	return h
}

func (h history) restorable(i int) map[int64]bool {
	points := map[int64]bool{}
	for _, s := range h.Timelines[i].goodSnapshots() {
		points[s.Zxid] = true
	}
	for z := range int64(len(h.made[i])) {
		for _, s := range h.Timelines[i].Segments {
			if h.after[s.Key] < z && z <= s.Last && points[z-1] {
				points[z] = true
			}
		}
	}
	return points
}

// wasCurrentSince reports whether z was timeline i's state at any time from start on.
func (h history) wasCurrentSince(i int, z int64, start time.Time) bool {
	replaced, ok := h.made[i][z+1]
	if !ok {
		return i == len(h.Timelines)-1 || !h.Timelines[i].Replaced.Before(start)
	}
	return replaced.After(start)
}

func (h history) good() (all []Snapshot) {
	for _, t := range h.Timelines {
		all = append(all, t.goodSnapshots()...)
	}
	return all
}

func someOf(r *rand.Rand, deletions []Deletion) []Deletion {
	return slices.DeleteFunc(slices.Clone(deletions), func(Deletion) bool { return r.IntN(2) == 0 })
}

func TestNoPolicyBreaksARestoreInsideTheWindow(t *testing.T) {
	var deleted int
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		h := newHistory(r)
		p := BucketPolicy{time.Duration(1+r.IntN(20*24)) * time.Hour, r.IntN(5), r.IntN(4), r.IntN(3)}
		plan := p.Plan(h.BucketListing, now)
		purged := h.without(slices.Concat(plan.First, plan.Then)...)
		deleted += len(plan.First) + len(plan.Then)

		for _, left := range []history{purged, h.without(someOf(r, plan.First)...), h.without(slices.Concat(plan.First, someOf(r, plan.Then))...)} {
			for i := range h.Timelines {
				after := left.restorable(i)
				for z := range h.restorable(i) {
					if h.wasCurrentSince(i, z, now.Add(-p.Window)) && !after[z] {
						t.Fatalf("seed %d: %+v lost %d of timeline %d", seed, p, z, i+1)
					}
				}
			}
			if again := p.Plan(left.BucketListing, now); !reflect.DeepEqual(left.without(slices.Concat(again.First, again.Then)...).BucketListing, purged.BucketListing) {
				t.Fatalf("seed %d: a second purge ends elsewhere than the first would have", seed)
			}
		}
		before, after := h.good(), purged.good()
		if n := min(p.Snapshots, len(before)); len(after) < n || !slices.Equal(before[len(before)-n:], after[len(after)-n:]) {
			t.Fatalf("seed %d: kept %v; want the last %d of %v", seed, after, n, before)
		}
		for _, base := range plan.Bases {
			if !slices.ContainsFunc(after, func(s Snapshot) bool { return s.Key == base }) {
				t.Fatalf("seed %d: the base %s is damaged or deleted", seed, base)
			}
		}
	}
	if deleted < 5000 {
		t.Errorf("the plans deleted only %d objects", deleted)
	}
}

// timeline has a snapshot for each age, in hours, and a segment up to each but the first.
func timeline(n int, ages ...int) Timeline {
	t := Timeline{Number: n, Heartbeat: fmt.Sprint(n, "/beat")}
	for i, age := range ages {
		t.Replaced = now.Add(-time.Duration(age) * time.Hour)
		t.Snapshots = append(t.Snapshots, Snapshot{fmt.Sprint(n, "/snap", age), int64(i), t.Replaced})
		if i > 0 {
			t.Segments = append(t.Segments, Segment{fmt.Sprint(n, "/log", age), int64(i)})
		}
	}
	return t
}

func TestPlanDeletesWhatNothingKeeps(t *testing.T) {
	orphans := []Snapshot{{"old", 1, now.Add(-25 * time.Hour)}, {"young", 1, now.Add(-23 * time.Hour)}, {"undated", 1, time.Time{}}}
	writtenLately := timeline(1, 50, 30)
	writtenLately.LastWrite = now.Add(-time.Hour)
	for name, c := range map[string]struct {
		policy  BucketPolicy
		listing BucketListing
		want    string
	}{
		"window":         {BucketPolicy{Window: day}, BucketListing{Timelines: []Timeline{timeline(1, 50, 30, 20, 1)}}, "[1/log30 1/snap50]"},
		"count":          {BucketPolicy{Window: time.Minute, Snapshots: 3}, BucketListing{Timelines: []Timeline{timeline(1, 50, 30, 20, 1)}}, "[1/log30 1/snap50]"},
		"idle":           {BucketPolicy{Window: day}, BucketListing{Timelines: []Timeline{timeline(1, 900)}}, "[]"},
		"ended lately":   {BucketPolicy{Window: day}, BucketListing{Timelines: []Timeline{timeline(1, 50, 30, 20), timeline(2, 20)}}, "[1/log30 1/snap50]"},
		"ended long ago": {BucketPolicy{Window: day}, BucketListing{Timelines: []Timeline{timeline(1, 50, 30), timeline(2, 30)}}, "[1/beat 1/log30 1/snap30 1/snap50]"},
		"written to after it was replaced": {
			BucketPolicy{Window: day}, BucketListing{Timelines: []Timeline{writtenLately, timeline(2, 30)}}, "[1/log30 1/snap50]",
		},
		"count spans timelines": {
			BucketPolicy{Window: day, Snapshots: 2}, BucketListing{Timelines: []Timeline{timeline(1, 50, 30), timeline(2, 30)}}, "[1/log30 1/snap50]",
		},
		"first of each day": { // Midnight was 12 hours ago.
			BucketPolicy{Window: time.Minute, Daily: 2}, BucketListing{Timelines: []Timeline{timeline(1, 200, 100, 90, 12, 11, 1)}},
			"[1/log1 1/log100 1/log11 1/log12 1/log90 1/snap11 1/snap200 1/snap90]",
		},
		"first of each week": { // Monday began 60 hours ago.
			BucketPolicy{Window: time.Minute, Weekly: 2}, BucketListing{Timelines: []Timeline{timeline(1, 300, 100, 61), timeline(2, 60, 59, 1)}},
			"[1/beat 1/log100 1/log61 1/snap300 1/snap61 2/log1 2/log59 2/snap59]",
		},
		"orphans":             {BucketPolicy{Window: time.Minute}, BucketListing{Orphans: orphans}, "[old]"},
		"orphans in a window": {BucketPolicy{Window: week}, BucketListing{Orphans: orphans}, "[]"},
	} {
		plan, reasons := c.policy.Plan(c.listing, now), map[string]string{}
		for _, d := range slices.Concat(plan.First, plan.Then) {
			reasons[d.Key] = d.Reason
			if d.Reason == "" {
				t.Errorf("%s: %s has no reason", name, d.Key)
			}
		}
		if got := fmt.Sprint(slices.Sorted(maps.Keys(reasons))); got != c.want {
			t.Errorf("%s: deleted %s, want %s", name, got, c.want)
		}
	}
}
