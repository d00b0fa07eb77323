package tree

import (
	"slices"
	"strings"
	"testing"
)

func TestRootsOfferOnlyTheAncestorsThatCouldBeInTheSet(t *testing.T) {
	deep := strings.Repeat("/d", 500_000)
	var r Roots
	expect := func(want ...string) {
		t.Helper()
		if got := slices.Collect(r.Covering(deep)); !slices.Equal(got, want) {
			t.Fatalf("got %d paths, %.20q; want %.20q", len(got), got[:min(len(got), 5)], want)
		}
	}
	expect()
	for _, path := range []string{"/", "/d/d", "/d/e", "/even", deep} {
		r.Add(path)
	}
	expect(deep, "/d/d", "/")
	r.Remove("/d/e")
	r.Remove("/")
	expect(deep, "/d/d")
	r.Remove("/d/d")
	expect(deep)
}
