// Package tree holds the replicated state: znodes and open sessions.
//
// Invariant: the state is a function of the transactions applied. Nothing here
// reads a clock, checks a permission or takes a lock.
package tree

import (
	"iter"
	"maps"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
)

type pathSet = map[string]struct{}

// Tree is the committed state. Any number of readers may share it, but a
// method that changes it needs it alone.
type Tree struct {
	nodes        *slab.Slab
	sessions     map[int64]int32
	verifiers    map[int64]string // Of the sessions with random passwords.
	ephemerals   map[int64]*owned
	expiries     expiries
	quotas       pathSet // Paths that have limits.
	quotaRoots   Roots
	highCounters pathSet
	digest       digest
	zxid         int64
	dataSize     int64

	ephemeralCount int
}

// New returns the tree of a server that has never been written to.
func New() *Tree { return NewBuilder(nil).Finish(0) }

// Zxid returns the id of the last transaction applied.
func (t *Tree) Zxid() int64 { return t.zxid }

// Digest returns Apache's checksum of the znodes.
func (t *Tree) Digest() uint64 { return t.digest.total }

// Get returns the node at path, or nil.
func (t *Tree) Get(path string) *Node {
	var n Node
	if !t.Load(path, &n) {
		return nil
	}
	return &n
}

// Load is [Tree.Get] for a caller that must not allocate.
func (t *Tree) Load(path string, n *Node) bool {
	_, found := t.find(key(path), n)
	return found
}

// Prefetch is for step i of a loop that looks up count paths. Now and then, it
// speeds up the look-ups of the next steps. It counts as a read.
func (t *Tree) Prefetch(i, count int, pathOf func(int) string) {
	if i%slab.PrefetchRun == 0 && count-i > 1 {
		t.nodes.Prefetch(min(count-i, slab.PrefetchRun), func(j int) string { return pathOf(i + j) })
	}
}

func (t *Tree) find(path string, n *Node) (slab.Ref, bool) {
	r, found := t.nodes.Find(path)
	if found {
		t.nodes.Load(r, (*slab.Node)(n))
	}
	return r, found
}

// Children yields the names below path, which must exist, in no set order.
func (t *Tree) Children(path string) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, name := range t.Names().Children(t.Place(path)) {
			if !yield(name) {
				return
			}
		}
	}
}

// Descendants counts the nodes at any depth below path, which must exist.
func (t *Tree) Descendants(path string) int {
	r, _ := t.nodes.Find(key(path))
	count, _ := t.nodes.MeasureBelow(r)
	return count
}

// LongACL is the size in bytes from which an ACL is long.
const LongACL = slab.LongACL

// HasLongACLs reports whether any znode has one. Most trees have none.
func (t *Tree) HasLongACLs() bool { return t.nodes.HasLongACLs() }

// Sessions yields each open session and its timeout in milliseconds.
func (t *Tree) Sessions() iter.Seq2[int64, int32] { return maps.All(t.sessions) }

// HasSession reports whether a session is open.
func (t *Tree) HasSession(id int64) bool {
	_, open := t.sessions[id]
	return open
}

// Verifier returns what checks a session's password, or "" if that is derived from its id.
func (t *Tree) Verifier(session int64) string { return t.verifiers[session] }

// Size holds the figures that operators watch.
type Size struct {
	Nodes, Ephemerals, Sessions int
	Bytes                       int64 // Of paths and data.
}

// Size measures the tree.
func (t *Tree) Size() Size {
	return Size{Nodes: t.nodes.Len(), Ephemerals: t.ephemeralCount, Sessions: len(t.sessions), Bytes: t.dataSize}
}

// insert adds the root, or a node below parent. It reports false if path is taken.
func (t *Tree) insert(parent slab.Ref, path string, n *Node) bool {
	t.digest.contentChanged(path, n)
	r, isNew := t.nodes.Insert(parent, path, (*slab.Node)(n))
	if !isNew {
		t.digest.remove(n)
		return false
	}
	t.dataSize += int64(len(path) + len(n.Data))
	t.list(r, path, n)
	return true
}

// list enters a node in the sets that spare others a walk of the tree.
func (t *Tree) list(r slab.Ref, path string, n *Node) {
	t.noteCounter(path, n)
	switch n.Kind {
	case ephemeral:
		t.addEphemeral(n.Owner, r, path)
	case container, ttl:
		t.expiries.set(r, n)
	}
}

// remove drops a node and all below it. Only replay over a fuzzy snapshot meets
// children here, and later transactions make again those that should exist.
func (t *Tree) remove(r slab.Ref, path string) {
	for child, name := range t.nodes.Children(r) {
		t.remove(child, path+"/"+string(name))
	}
	var n Node
	t.nodes.Load(r, (*slab.Node)(&n))
	t.nodes.Remove(r, path)
	t.digest.remove(&n)
	t.dataSize -= int64(len(path) + len(n.Data))
	t.unlist(r, path, &n)
	t.quotaNodeRemoved(path, n.Data)
}

func (t *Tree) unlist(r slab.Ref, path string, n *Node) {
	if n.hasHighCounter() {
		delete(t.highCounters, path)
	}
	switch n.Kind {
	case ephemeral:
		t.removeEphemeral(n.Owner, r, path)
	case container, ttl:
		t.expiries.remove(r)
	}
}
