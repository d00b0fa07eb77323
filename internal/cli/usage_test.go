package cli

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestTallyListsTheLargestWithinItsRootAndDepth(t *testing.T) {
	for want, tally := range map[string]*UsageTally{
		"/ 6 1131;/ab 1 1003;/a 4 127;":     {Root: "/", Depth: 1},
		"/a 4 127;/a/y 2 111;/a/y/z 1 106;": {Root: "/a", Depth: 5, Top: 1},
		"/absent 0 0;":                      {Root: "/absent", Depth: 1},
	} {
		for path, size := range map[string]int{"/": 0, "/a": 0, "/a/x": 10, "/a/y": 1, "/a/y/z": 100, "/ab": 1000} {
			tally.AddWrite(path, size)
		}
		var got strings.Builder
		for _, s := range tally.Largest() {
			fmt.Fprintf(&got, "%s %d %d;", s.Path, s.Count, s.Bytes)
		}
		if got.String() != want {
			t.Errorf("got %s, want %s", &got, want)
		}
	}
}

func TestManyEmptyZnodesOutrankOneLargeValue(t *testing.T) {
	tally := UsageTally{Root: "/", Depth: 1}
	tally.AddZnode("/large", 900_000, proto.Persistent, false)
	for i := range 30_000 {
		tally.AddZnode(fmt.Sprint("/many/", i), 0, proto.Persistent, false)
	}
	if list := tally.Largest(); list[1].Path != "/many" || list[1].Bytes >= list[2].Bytes {
		t.Errorf("got %+v", list[1:])
	}
}

func TestDepthFirstTallyHoldsLittleAndListsTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	all := UsageTally{Root: "/", Depth: 2, Top: 3}
	pruned := UsageTally{Root: "/", Depth: 2, Top: 3, IsDepthFirst: true}
	for parent := range 100 {
		for child := range random.IntN(30) {
			path, size := fmt.Sprintf("/%d/%d", parent, child), random.IntN(5)
			all.AddWrite(path, size)
			pruned.AddWrite(path, size)
		}
	}
	isSame := func(a, b SubtreeUsage) bool { return a.Path == b.Path && a.Count == b.Count && a.Bytes == b.Bytes }
	if got, want := pruned.Largest(), all.Largest(); !slices.EqualFunc(got, want, isSame) || len(pruned.total.children) > 6 {
		t.Errorf("it holds %d subtrees and lists %v, want %v", len(pruned.total.children), got, want)
	}
	if got, want := all.total.largestChildren(3), all.total.largestChildren(0)[:3]; !slices.Equal(got, want) {
		t.Errorf("the largest are %v, and a full sort gives %v", got, want)
	}
}
