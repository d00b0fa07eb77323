package watch

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/base"
)

// Watched is a path, and the watches on it.
type Watched struct {
	Path     string
	Kinds    Kinds
	Watchers int
}

// Browse yields every watched path, and holds up no event for long.
func (t *Table[W]) Browse() iter.Seq[Watched] {
	return func(yield func(Watched) bool) {
		var sum Watched
		// One path can have any number of watchers, so the lock is released between watchers, not paths.
		for one := range base.UnderBriefLocks(&t.mu, t.byWatch) {
			if sum.Watchers > 0 && one.Path != sum.Path {
				if !yield(sum) {
					return
				}
				sum = Watched{}
			}
			sum = Watched{one.Path, sum.Kinds | one.Kinds, sum.Watchers + 1}
		}
		if sum.Watchers > 0 {
			yield(sum)
		}
	}
}

// byWatch yields a path once for each of its watchers, in a row.
func (t *Table[W]) byWatch(yield func(Watched) bool) {
	for path, watchers := range t.byPath {
		for _, kinds := range watchers {
			if !yield(Watched{Path: path, Kinds: kinds}) {
				return
			}
		}
	}
}

// BrowseOf is [Table.Browse] for the watches of w alone. It counts no watchers.
func (t *Table[W]) BrowseOf(w W) iter.Seq[Watched] {
	return base.UnderBriefLocks(&t.mu, func(yield func(Watched) bool) {
		for path := range t.byWatcher[w] {
			if !yield(Watched{Path: path, Kinds: t.byPath[path][w]}) {
				return
			}
		}
	})
}

// PathsOf counts the paths that w watches.
func (t *Table[W]) PathsOf(w W) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.byWatcher[w])
}
