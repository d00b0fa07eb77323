package watch

import (
	"fmt"
	"testing"
)

func TestBrowsingSumsEachPath(t *testing.T) {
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
}

func TestBrowsingLetsGoOfTheLock(t *testing.T) {
	const paths = 2000
	var table Table[int]
	for i := range paths {
		table.Add(0, fmt.Sprint("/", i), Data)
	}
	counted := 0
	for range table.Browse() {
		if counted++; counted == 1 {
			for i := range paths { // Forget would do this in the background.
				table.Remove(0, fmt.Sprint("/", i), Data)
			}
		}
	}
	if counted >= paths/2 {
		t.Errorf("%d paths had been read before the first came", counted)
	}
}
