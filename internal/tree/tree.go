// Package tree holds the replicated state: znodes and open sessions.
//
// Invariant: the state is a function of the transactions applied. Nothing here
// reads a clock, checks a permission or takes a lock.
package tree

import (
	"iter"
	"maps"
	"slices"
)

type pathSet = map[string]struct{}

// Tree is the committed state. Any number of readers may share it, but a
// method that changes it, or [Tree.Freeze], needs it alone.
type Tree struct {
	nodes      slab
	index      map[string]ref
	sessions   map[int64]int32
	ephemerals map[int64]pathSet
	reapable   pathSet // Containers and TTL nodes.
	quotas     pathSet // Paths that have limits.
	digest     digest
	zxid       int64
	dataSize   int64
}

// New returns the tree of a server that has never been written to.
func New() *Tree { return NewBuilder(nil).Finish(0) }

// Zxid returns the id of the last transaction applied.
func (t *Tree) Zxid() int64 { return t.zxid }

// Digest returns Apache's checksum of the znodes.
func (t *Tree) Digest() uint64 { return t.digest.total }

// Get returns the node at path, or nil. The caller must not change it, and
// must not keep it past the tree's next change.
func (t *Tree) Get(path string) *Node {
	r, ok := t.index[key(path)]
	if !ok {
		return nil
	}
	return &t.nodes.read(r).Node
}

// Children yields the names below path, which must exist, in no set order.
func (t *Tree) Children(path string) iter.Seq[string] {
	return func(yield func(string) bool) {
		parent := t.nodes.read(t.index[key(path)])
		for r := parent.firstChild; r != 0; {
			child := t.nodes.read(r)
			if !yield(child.path[len(parent.path)+1:]) {
				return
			}
			r = child.next
		}
	}
}

// Descendants counts the nodes at any depth below path, which must exist.
func (t *Tree) Descendants(path string) int {
	if key(path) == "" {
		return len(t.index) - 1
	}
	return int(t.usage(t.index[path]).Count) - 1
}

// Sessions yields each open session and its timeout in milliseconds.
func (t *Tree) Sessions() iter.Seq2[int64, int32] { return maps.All(t.sessions) }

// HasSession reports whether a session is open.
func (t *Tree) HasSession(id int64) bool {
	_, open := t.sessions[id]
	return open
}

// Owners yields each session that has ephemerals. In a directory written by
// Apache, some may be sessions that are no longer open.
func (t *Tree) Owners() iter.Seq[int64] { return maps.Keys(t.ephemerals) }

// Ephemerals returns the paths that session owns, sorted.
func (t *Tree) Ephemerals(session int64) []string {
	return slices.Sorted(maps.Keys(t.ephemerals[session]))
}

// Reapable yields the paths of container and TTL nodes.
func (t *Tree) Reapable() iter.Seq[string] { return maps.Keys(t.reapable) }

// IsSpent reports whether n is a container or TTL node whose time has come. A
// container that never had a child goes after neverUsedMs, unless that is 0.
func (n *Node) IsSpent(nowMs, neverUsedMs int64) bool {
	idleMs := nowMs - n.Mtime
	switch {
	case n.Children > 0:
		return false
	case n.kind == container:
		return n.CVersion != 0 || neverUsedMs > 0 && idleMs > neverUsedMs
	}
	return n.kind == ttl && idleMs > n.Owner&MaxTTLMs
}

// Size holds the figures that operators watch.
type Size struct {
	Nodes, Ephemerals, Sessions int
	Bytes                       int64 // Of paths and data.
}

// Size measures the tree.
func (t *Tree) Size() Size {
	size := Size{Nodes: len(t.index), Sessions: len(t.sessions), Bytes: t.dataSize}
	for _, paths := range t.ephemerals {
		size.Ephemerals += len(paths)
	}
	return size
}

// insert adds a node whose parent exists, or the root.
func (t *Tree) insert(path string, n Node) *Node {
	r := t.nodes.allocate()
	s := t.nodes.edit(r)
	s.Node, s.path = n, path
	t.index[path] = r
	if path != "" {
		t.nodes.link(t.index[Parent(path)], r)
	}
	t.digest.contentChanged(path, &s.Node)
	t.dataSize += int64(len(path) + len(n.Data))
	switch n.kind {
	case ephemeral:
		if t.ephemerals[n.Owner] == nil {
			t.ephemerals[n.Owner] = pathSet{}
		}
		t.ephemerals[n.Owner][path] = struct{}{}
	case container, ttl:
		t.reapable[path] = struct{}{}
	}
	return &s.Node
}

// remove drops a node and all below it. Only replay over a fuzzy snapshot meets
// children here, and later transactions make again those that should exist.
func (t *Tree) remove(parent, r ref) {
	for t.nodes.read(r).firstChild != 0 {
		t.remove(r, t.nodes.read(r).firstChild)
	}
	s := t.nodes.read(r)
	delete(t.index, s.path)
	t.digest.remove(&s.Node)
	t.dataSize -= int64(len(s.path) + len(s.Data))
	switch s.kind {
	case ephemeral:
		if delete(t.ephemerals[s.Owner], s.path); len(t.ephemerals[s.Owner]) == 0 {
			delete(t.ephemerals, s.Owner)
		}
	case container, ttl:
		delete(t.reapable, s.path)
	}
	t.quotaNodeRemoved(s.path, s.Data)
	t.nodes.unlink(parent, r)
	t.nodes.release(r)
}
