// Package watch remembers who waits for which znode to change.
package watch

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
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

func firedBy(event proto.EventType) Kinds {
	switch event {
	case proto.NodeChildrenChanged:
		return Children | Persistent
	case proto.NodeDeleted:
		return Any
	}
	return Data | Persistent | Recursive
}

// Table holds the watches of watchers W. The zero Table is empty, and it is
// safe for concurrent use.
type Table[W comparable] struct {
	// Limit, unless 0, bounds the paths that one watcher may watch. A path counts
	// once more for each pathUnit bytes of its length.
	Limit int

	mu           sync.Mutex
	byPath       map[string]map[W]Kinds
	byWatcher    map[W]map[string]struct{}
	longPathCost map[W]int    // What long paths add to a watcher's count.
	count        atomic.Int64 // Changed only under the lock.
	recursive    tree.Roots
}

// pathUnit is about what a watch costs besides its path, in bytes.
const pathUnit = 256

// Add sets a watch, unless that would take w past the limit.
func (t *Table[W]) Add(w W, path string, kind Kinds) (ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.byPath[path][w]
	if held == 0 && t.Limit > 0 && len(t.byWatcher[w])+t.longPathCost[w]+len(path)/pathUnit >= t.Limit {
		return false
	}
	t.set(w, path, held|kind)
	return true
}

// Has reports whether w holds any of kinds on path.
func (t *Table[W]) Has(w W, path string, kinds Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.byPath[path][w]&kinds != 0
}

// Remove drops w's watches of kinds on path, and reports whether it had any.
func (t *Table[W]) Remove(w W, path string, kinds Kinds) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.byPath[path][w]
	t.set(w, path, held&^kinds)
	return held&kinds != 0
}

// Forget drops all of w's watches.
func (t *Table[W]) Forget(w W) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for path := range t.byWatcher[w] {
		t.set(w, path, 0)
	}
}

// Len returns the number of watches.
func (t *Table[W]) Len() int { return int(t.count.Load()) }

// Paths returns the paths on which each watcher holds any of kinds.
func (t *Table[W]) Paths(kinds Kinds) map[W][]string {
	t.mu.Lock()
	defer t.mu.Unlock()
	paths := map[W][]string{}
	for path, watchers := range t.byPath {
		for w, held := range watchers {
			if held&kinds != 0 {
				paths[w] = append(paths[w], path)
			}
		}
	}
	return paths
}

// Fire appends to notify each watcher that the event concerns, once however many
// of its watches match, and removes the one-shot watches among those.
func (t *Table[W]) Fire(event proto.EventType, path string, notify []W) []W {
	if t.Len() == 0 {
		return notify
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	fired, start := firedBy(event), len(notify)
	for w, held := range t.byPath[path] {
		if held&fired != 0 {
			notify = append(notify, w)
			t.set(w, path, held&^(fired&(Data|Children)))
		}
	}
	if t.recursive.IsEmpty() || fired&Recursive == 0 {
		return notify
	}
	seen := map[W]bool{}
	for _, w := range notify[start:] {
		seen[w] = true
	}
	for root := range t.recursive.Covering(path) {
		for w, held := range t.byPath[root] {
			if held&Recursive != 0 && !seen[w] {
				notify, seen[w] = append(notify, w), true
			}
		}
	}
	return notify
}

func (t *Table[W]) set(w W, path string, kinds Kinds) {
	held := t.byPath[path][w]
	if kinds == held {
		return
	}
	t.count.Add(int64(bits.OnesCount8(uint8(kinds)) - bits.OnesCount8(uint8(held))))
	if kinds&^held&Recursive != 0 {
		t.recursive.Add(path)
	} else if held&^kinds&Recursive != 0 {
		t.recursive.Remove(path)
	}
	if kinds == 0 {
		unset(t.byPath, path, w)
		unset(t.byWatcher, w, path)
		t.charge(w, -len(path)/pathUnit)
		return
	}
	if held == 0 {
		t.charge(w, len(path)/pathUnit)
	}
	inner(&t.byPath, path)[w] = kinds
	inner(&t.byWatcher, w)[path] = struct{}{}
}

func (t *Table[W]) charge(w W, units int) {
	if units == 0 {
		return
	}
	if t.longPathCost == nil {
		t.longPathCost = map[W]int{}
	}
	if t.longPathCost[w] += units; t.longPathCost[w] == 0 {
		delete(t.longPathCost, w)
	}
}

func inner[A, B comparable, V any](outer *map[A]map[B]V, a A) map[B]V {
	if *outer == nil {
		*outer = map[A]map[B]V{}
	}
	if (*outer)[a] == nil {
		(*outer)[a] = map[B]V{}
	}
	return (*outer)[a]
}

func unset[A, B comparable, V any](outer map[A]map[B]V, a A, b B) {
	if delete(outer[a], b); len(outer[a]) == 0 {
		delete(outer, a)
	}
}
