package bucket

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// ruggedListing has gaps, large segments, and what merges that were cut short leave.
func ruggedListing(r *rand.Rand) (l listing) {
	rarely := func() bool { return r.IntN(150) == 0 }
	for z := range int64(r.IntN(600)) {
		switch o := (objectInfo{after: z, last: z + 1, size: 500}); {
		case r.IntN(200) == 0: // A gap.
		case rarely():
			l.snapshots = append(l.snapshots, objectInfo{after: z, last: z})
			fallthrough
		default:
			if rarely() || z == 0 {
				o.last, o.size = z+1+r.Int64N(200), 1+r.Int64N(2*largeSegment)
			}
			l.segments = withObject(l.segments, o)
		}
	}
	return l
}

func TestMergesTakeOnlyUnbrokenRunsAndComeToAnEnd(t *testing.T) {
	var merges int
	for seed := range uint64(300) {
		l := ruggedListing(rand.New(rand.NewPCG(seed, 0)))
		for group := l.nextMerge(); group != nil; group = l.nextMerge() {
			route := listing{segments: group}.route(objectInfo{last: group[0].after})
			whole := objectInfo{after: group[0].after, last: reach(route), size: totalSize(group)}
			if len(group) < 2 || slices.ContainsFunc(group, func(o objectInfo) bool {
				return o.last > whole.last || o.size >= largeSegment || o == l.segments[len(l.segments)-1]
			}) {
				t.Fatalf("seed %d: merges %v", seed, group)
			}
			if slices.ContainsFunc(l.snapshots, func(s objectInfo) bool { return group[0].last <= s.last && s.last < whole.last }) {
				t.Fatalf("seed %d: merges %v across one of %v", seed, whole, l.snapshots)
			}
			l.segments = withObject(slices.DeleteFunc(l.segments, func(o objectInfo) bool { return slices.Contains(group, o) }), whole)
			merges++
		}
		if len(l.segments) > maxUnmerged+40 {
			t.Errorf("seed %d: %d segments are left", seed, len(l.segments))
		}
	}
	if merges < 500 {
		t.Errorf("only %d merges were tried", merges)
	}
}
