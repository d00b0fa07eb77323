package cli

import (
	"fmt"
	"strings"
	"testing"
)

func TestTallyListsTheLargestWithinItsRootAndDepth(t *testing.T) {
	for want, tally := range map[string]*UsageTally{
		"/ 6 1131;/ab 1 1003;/a 4 127;":     {Root: "/", Depth: 1},
		"/a 4 127;/a/y 2 111;/a/y/z 1 106;": {Root: "/a", Depth: 5, Top: 1},
		"/absent 0 0;":                      {Root: "/absent", Depth: 1},
	} {
		for path, size := range map[string]int{"/": 0, "/a": 0, "/a/x": 10, "/a/y": 1, "/a/y/z": 100, "/ab": 1000} {
			tally.Add(path, size)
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
