package tree

import (
	"cmp"
	"slices"
)

// highCounter is half of a sequence counter's range.
const highCounter = 1 << 30

// Counter is the sequence counter of a znode.
type Counter struct {
	Path  string
	Czxid int64
	Value int64 // One that has overflowed, as a snapshot's may have, is above the limit.
}

// HighCounters returns the sequence counters that have used half of their range, highest first.
func (t *Tree) HighCounters() (counters []Counter) {
	for path := range t.highCounters {
		if n := t.Get(path); n != nil && n.hasHighCounter() {
			counters = append(counters, Counter{cmp.Or(path, "/"), n.Czxid, int64(uint32(n.CVersion))})
		}
	}
	slices.SortFunc(counters, func(a, b Counter) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Path, b.Path)) })
	return counters
}

func (n *Node) hasHighCounter() bool { return uint32(n.CVersion) >= highCounter }

func (t *Tree) noteCounter(path string, n *Node) {
	if n.hasHighCounter() {
		t.highCounters[path] = struct{}{}
	}
}

// RaiseCounter raises the sequence counter of path, if that exists and is lower.
// It is no transaction, and so is only for a tree that no server holds yet.
func (t *Tree) RaiseCounter(path string, counter int32) {
	var n Node
	if r, found := t.find(key(path), &n); found && counter > n.CVersion {
		n.noteCreate(&t.digest, key(path), n.Pzxid, counter)
		t.storeCounters(r, key(path), &n)
	}
}
