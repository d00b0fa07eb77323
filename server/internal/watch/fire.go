package watch

import (
	"math/bits"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// visitedAtOnce is how many watchers an event visits under one hold of the lock.
const visitedAtOnce = 256

func firedBy(event proto.EventType) Kinds {
	switch event {
	case proto.NodeChildrenChanged:
		return Children | Persistent
	case proto.NodeDeleted:
		return Any
	}
	return Data | Persistent | Recursive
}

// Fire appends to notify each watcher that the event concerns, once however many
// of its watches match, and removes the one-shot watches among those.
func (t *Table[W]) Fire(event proto.EventType, path string, notify []W) []W {
	if t.Len() == 0 {
		return notify
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	f := firing[W]{Table: t, path: path, fired: firedBy(event), notify: notify, start: len(notify)}
	if all := t.byPath[path]; all != nil {
		f.takeWatchers(all)
	}
	if !t.recursive.IsEmpty() && f.fired&Recursive != 0 {
		f.addRecursive()
	}
	return f.notify
}

// firing is an event on its way through the table. Watchers may be forgotten at any visit.
type firing[W comparable] struct {
	*Table[W]
	path    string
	fired   Kinds
	notify  []W
	start   int // Of this event's watchers in notify.
	visited int
}

func (f *firing[W]) visit() {
	if f.visited++; f.visited%visitedAtOnce == 0 && f.BetweenSlices != nil {
		f.mu.Unlock()
		defer f.mu.Lock()
		f.BetweenSlices(visitedAtOnce)
	}
}

// takeWatchers takes each from the set of the lowest of its kinds that has fired.
func (f *firing[W]) takeWatchers(all *watchers[W]) {
	for i, set := range all.byKind {
		kind := Kinds(1 << i)
		if kind&f.fired == 0 {
			continue
		}
		for w := range set {
			if lower := f.fired & (kind - 1); lower == 0 || f.held(w, f.path)&lower == 0 {
				f.notify = append(f.notify, w)
			}
			f.visit()
		}
	}
	for _, w := range f.notify[f.start:] {
		f.set(w, f.path, f.held(w, f.path)&^(f.fired&(Data|Children)))
		f.visit()
	}
}

func (f *firing[W]) addRecursive() {
	seen := map[W]bool{}
	for _, w := range f.notify[f.start:] {
		seen[w] = true
		f.visit()
	}
	for root := range f.recursive.Covering(f.path) {
		if all := f.byPath[root]; all != nil {
			for w := range all.byKind[bits.TrailingZeros8(uint8(Recursive))] {
				if !seen[w] {
					f.notify, seen[w] = append(f.notify, w), true
				}
				f.visit()
			}
		}
	}
}
