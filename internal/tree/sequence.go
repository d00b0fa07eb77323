package tree

import (
	"cmp"
	"iter"
)

// highCounter is half of a sequence counter's range.
const highCounter = 1 << 30

// Counter is the sequence counter of a znode.
type Counter struct {
	Path  string
	Czxid int64
	Value int64 // One that has overflowed, as a snapshot's may have, is above the limit.
}

// HighCounters yields the sequence counters that have used half of their range. The tree may change between two of them.
func (t *Tree) HighCounters() iter.Seq[Counter] {
	return func(yield func(Counter) bool) {
		var n Node
		for path := range t.highCounters {
			if t.Load(path, &n) && n.hasHighCounter() && !yield(Counter{cmp.Or(path, "/"), n.Czxid, int64(uint32(n.CVersion))}) {
				return
			}
		}
	}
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
