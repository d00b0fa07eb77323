package watch

import (
	"fmt"
	"testing"
)

func TestBrowsingSumsEachPathAndLetsGoOfTheLockWithinCrowdedOnes(t *testing.T) {
	const paths, watchers = 10, 1000
	var table Table[int]
	for i := range paths * watchers {
		table.Add(i/paths, fmt.Sprint("/", i%paths), []Kinds{Data, Children}[i/paths%2])
	}
	seen := map[string]bool{}
	for w := range table.Browse() {
		if w.Watchers != watchers || w.Kinds != Data|Children || seen[w.Path] {
			t.Errorf("got %+v after %v", w, seen)
		}
		seen[w.Path] = true
	}
	if len(seen) != paths {
		t.Errorf("got only %v", seen)
	}

	counted := 0
	for w := range table.Browse() {
		counted += w.Watchers
		for watcher := range watchers {
			table.Forget(watcher)
		}
	}
	if counted >= 2*watchers {
		t.Errorf("%d watches had been read before the first path came", counted)
	}
}
