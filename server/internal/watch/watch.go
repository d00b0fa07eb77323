// Package watch remembers who waits for which znode to change.
package watch

import (
	"cmp"
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/tree"
)

// Kinds is a set of watch kinds. One watcher can hold all of them on one path.
type Kinds uint8

// Watch kinds. Data and Children are removed when they fire.
const (
	Data Kinds = 1 << iota
	Children
	Persistent
	Recursive
	Any = Data | Children | Persistent | Recursive
)

// onData is the kinds that Apache's four-letter words show.
const onData = Any &^ Children

// Table holds the watches of watchers W. The zero Table is empty, and it is
// safe for concurrent use. No method holds its lock for long.
type Table[W comparable] struct {
	// Limit, unless 0, bounds the paths that one watcher may watch. A path counts
	// once more for each pathUnit bytes of its length.
	Limit int
	// IsTooLarge, if set, reports whether there is no memory for a table of about this many bytes.
	// Those who hold more than half of the mean may then watch no more paths.
	IsTooLarge func(bytes int) bool
	// BetweenSlices, if set, is called without the lock each time that [Table.Fire] has visited so many watchers.
	// No watch on the event's path may be added meanwhile.
	BetweenSlices func(visited int)

	mu        sync.Mutex
	byPath    map[string]*watchers[W]
	byWatcher map[W]*holdings
	count     atomic.Int64 // Changed only under the lock.
	cost      int          // The weight of all holdings.
	summary   Summary
	recursive tree.Roots
}

// watchers are those of one path. Each kind has its own set, so an event visits only those that it concerns.
type watchers[W comparable] struct {
	byKind        [4]map[W]struct{}
	count, onData int32
}

// holdings are the watches of one watcher.
type holdings struct {
	paths        map[string]Kinds
	cost, onData int
	mostPaths    int
}

var noHoldings holdings

// weight is the cost, and that of the places which paths have left: a map never shrinks.
func (h *holdings) weight() int {
	if len(h.paths) == 0 {
		return 0
	}
	return h.cost + (h.mostPaths-len(h.paths))/placesPerUnit
}

// Summary counts the watches on data, which leaves out those on children alone.
type Summary struct{ Watchers, Paths, Watches int }

const (
	// pathUnit is about what a watch costs besides its path, in bytes.
	pathUnit      = 256
	placesPerUnit = 6
	// forgottenAtOnce is how many watches take a quarter of a millisecond to drop.
	forgottenAtOnce = 512
)

// Add sets a watch, unless that would take w past a limit.
func (t *Table[W]) Add(w W, path string, kind Kinds) (ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	own, extra := cmp.Or(t.byWatcher[w], &noHoldings), len(path)/pathUnit
	held := own.paths[path]
	if held == 0 && (t.Limit > 0 && own.cost+extra >= t.Limit || t.isCrowdedBy(own.weight()+extra)) {
		return false
	}
	t.set(w, path, held|kind)
	return true
}

func (t *Table[W]) isCrowdedBy(cost int) bool {
	return t.IsTooLarge != nil && 2*cost*len(t.byWatcher) > t.cost && t.IsTooLarge(t.cost*pathUnit)
}

func (t *Table[W]) held(w W, path string) Kinds { return t.pathsOf(w)[path] }

func (t *Table[W]) pathsOf(w W) map[string]Kinds {
	if all := t.byWatcher[w]; all != nil {
		return all.paths
	}
	return nil
}

// Has reports whether w holds any of kinds on path.
func (t *Table[W]) Has(w W, path string, kinds Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.held(w, path)&kinds != 0
}

// Remove drops w's watches of kinds on path, and reports whether it had any.
func (t *Table[W]) Remove(w W, path string, kinds Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.held(w, path)
	t.set(w, path, held&^kinds)
	return held&kinds != 0
}

// Forget drops all of w's watches, and w must add no more. If they are many, they go in the background, and can fire meanwhile.
func (t *Table[W]) Forget(w W) {
	forget := func() {
		for watched := range t.BrowseOf(w) {
			t.Remove(w, watched.Path, Any)
		}
	}
	switch paths := t.PathsOf(w); {
	case paths > forgottenAtOnce:
		go forget()
	case paths > 0:
		forget()
	}
}

// Len returns the number of watches.
func (t *Table[W]) Len() int { return int(t.count.Load()) }

// Summary returns counts that the table keeps.
func (t *Table[W]) Summary() Summary {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.summary
}

func (t *Table[W]) set(w W, path string, kinds Kinds) {
	held := t.held(w, path)
	if kinds == held {
		return
	}
	t.count.Add(int64(bits.OnesCount8(uint8(kinds)) - bits.OnesCount8(uint8(held))))
	if kinds&^held&Recursive != 0 {
		t.recursive.Add(path)
	} else if held&^kinds&Recursive != 0 {
		t.recursive.Remove(path)
	}
	there, own := entry(&t.byPath, path), entry(&t.byWatcher, w)
	for i := range there.byKind {
		if kind := Kinds(1 << i); kinds&^held&kind != 0 {
			put(&there.byKind[i], w, struct{}{})
		} else if held&^kinds&kind != 0 {
			delete(there.byKind[i], w)
		}
	}
	added, addedOnData := change(held != 0, kinds != 0), change(held&onData != 0, kinds&onData != 0)
	t.summary.Watches += addedOnData
	t.summary.Paths += change(there.onData > 0, int(there.onData)+addedOnData > 0)
	t.summary.Watchers += change(own.onData > 0, own.onData+addedOnData > 0)
	there.count, there.onData = there.count+int32(added), there.onData+int32(addedOnData)
	t.cost -= own.weight()
	own.cost, own.onData = own.cost+added*(1+len(path)/pathUnit), own.onData+addedOnData
	if kinds != 0 {
		put(&own.paths, path, kinds)
	} else {
		delete(own.paths, path)
	}
	own.mostPaths = max(own.mostPaths, len(own.paths))
	if t.cost += own.weight(); len(own.paths) == 0 {
		delete(t.byWatcher, w)
	}
	if there.count == 0 {
		delete(t.byPath, path)
	}
}

// change returns what to add to a count of the things for which something is true.
func change(was, is bool) int {
	switch {
	case was == is:
		return 0
	case is:
		return 1
	}
	return -1
}

func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// entry returns the value of key, which it makes if there is none.
func entry[K comparable, V any](m *map[K]*V, key K) *V {
	value := (*m)[key]
	if value == nil {
		value = new(V)
		put(m, key, value)
	}
	return value
}
