package watch

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/stepwise"
)

// Watched is a path, and the watches on it.
type Watched struct {
	Path     string
	Kinds    Kinds
	Watchers int
}

// Browse yields every watched path, and holds up no event for long.
func (t *Table[W]) Browse() iter.Seq[Watched] {
	return stepwise.Under(&t.mu, func(yield func(Watched) bool) {
		for path, watchers := range t.byPath {
			watched := Watched{Path: path, Watchers: len(watchers)}
			for _, kinds := range watchers {
				watched.Kinds |= kinds
			}
			if !yield(watched) {
				return
			}
		}
	})
}

// BrowseOf is [Table.Browse] for the watches of w alone.
func (t *Table[W]) BrowseOf(w W) iter.Seq[Watched] {
	return stepwise.Under(&t.mu, func(yield func(Watched) bool) {
		for path := range t.byWatcher[w] {
			if !yield(Watched{path, t.byPath[path][w], 1}) {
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
