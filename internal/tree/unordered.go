package tree

import (
	"cmp"
	"fmt"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// UnorderedBuilder makes a tree from nodes that come in any order. No child waits
// for its parent: a placeholder stands in for that, so nothing is held beside the tree.
type UnorderedBuilder struct {
	ordered      *Builder
	placeholders refSet
}

// NewUnorderedBuilder starts a tree that has no sessions.
func NewUnorderedBuilder() *UnorderedBuilder { return &UnorderedBuilder{NewBuilder(nil), refSet{}} }

// Add adds a node, with a copy of data. Its path is valid, or empty for the root.
func (b *UnorderedBuilder) Add(path string, stat Stat, data []byte, list acl.List) error {
	t := b.ordered.tree
	n := t.storedNode(stat, data, list)
	if t.insert(b.parentOf(path), path, &n) {
		return nil
	}
	r, _ := t.nodes.Find(path)
	if _, isPlaceholder := b.placeholders[r]; !isPlaceholder {
		return appearsTwice(path)
	}
	delete(b.placeholders, r)
	n.Sum = 0 // The failed insert has taken it out of the digest.
	t.digest.contentChanged(path, &n)
	t.nodes.Store(r, (*slab.Node)(&n))
	t.nodes.StoreCounters(r, (*slab.Node)(&n))
	t.dataSize += int64(len(path) + len(n.Data))
	t.list(r, path, &n)
	return nil
}

// parentOf adds a placeholder for each ancestor of path that is missing.
func (b *UnorderedBuilder) parentOf(path string) slab.Ref {
	if path == "" {
		return slab.Root
	}
	parent := Parent(path)
	if b.ordered.findParent(parent) {
		return b.ordered.parent
	}
	// With a counter, it is stored as a directory from the start.
	r, _ := b.ordered.tree.nodes.Insert(b.parentOf(parent), parent, &slab.Node{Stat: Stat{CVersion: 1}, ACL: acl.Open})
	b.placeholders[r] = struct{}{}
	return r
}

// Finish is [Builder.Finish], but fails if a node's parent has never come.
func (b *UnorderedBuilder) Finish(zxid int64) (*Tree, error) {
	for r := range b.placeholders {
		return nil, fmt.Errorf("node %q is missing, though there are nodes below it", cmp.Or(b.ordered.tree.pathOf(r), "/"))
	}
	return b.ordered.Finish(zxid), nil
}
