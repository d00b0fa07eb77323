package watch

import (
	"iter"
	"maps"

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
	return base.UnderBriefLocks(&t.mu, func(yield func(Watched) bool) {
		for path, all := range t.byPath {
			watched := Watched{Path: path, Watchers: int(all.count)}
			for i, set := range all.byKind {
				if len(set) > 0 {
					watched.Kinds |= 1 << i
				}
			}
			if !yield(watched) {
				return
			}
		}
	})
}

// BrowseOf is [Table.Browse] for the watches of w alone. It counts no watchers.
func (t *Table[W]) BrowseOf(w W) iter.Seq[Watched] {
	return base.UnderBriefLocks(&t.mu, func(yield func(Watched) bool) {
		for path, kinds := range t.pathsOf(w) {
			if !yield(Watched{Path: path, Kinds: kinds}) {
				return
			}
		}
	})
}

// BrowseWatchers yields each watcher of path, once for each kind of watch that it has there.
func (t *Table[W]) BrowseWatchers(path string) iter.Seq2[W, Kinds] {
	return base.PairsUnderBriefLocks(&t.mu, func(yield func(W, Kinds) bool) {
		all := t.byPath[path]
		for i := 0; all != nil && i < len(all.byKind); i++ {
			for w := range all.byKind[i] {
				if !yield(w, 1<<i) {
					return
				}
			}
		}
	})
}

// Names returns a word for each of the kinds.
func (k Kinds) Names() (names []string) {
	for kind, name := range []string{Data: "data", Children: "children", Persistent: "persistent", Recursive: "recursive"} {
		if name != "" && int(k)&kind != 0 {
			names = append(names, name)
		}
	}
	return names
}

// PathsOf counts the paths that w watches.
func (t *Table[W]) PathsOf(w W) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.pathsOf(w))
}

// DataPaths returns the paths whose watches [Summary] counts, for each watcher. It is no snapshot of one moment.
func (t *Table[W]) DataPaths() map[W][]string {
	paths := map[W][]string{}
	for w := range base.UnderBriefLocks(&t.mu, func(yield func(W) bool) { maps.Keys(t.byWatcher)(yield) }) {
		delete(paths, w) // One that has come back meanwhile can come twice.
		for watched := range t.BrowseOf(w) {
			if watched.Kinds&onData != 0 {
				paths[w] = append(paths[w], watched.Path)
			}
		}
	}
	return paths
}
