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
	// Nodes are inserted a run at a time, so that their cache misses overlap.
	run     []waitingNode
	runData []byte
}

type waitingNode struct {
	path string
	Node
}

// NewUnorderedBuilder starts a tree that has no sessions.
func NewUnorderedBuilder() *UnorderedBuilder {
	return &UnorderedBuilder{ordered: NewBuilder(nil), placeholders: refSet{}, runData: []byte{}}
}

// Add adds a node, with a copy of data. Its path is valid, or empty for the root.
// The error may be about an earlier node.
func (b *UnorderedBuilder) Add(path string, stat Stat, data []byte, list acl.List) error {
	if start := len(b.runData); data != nil && len(data) <= MaxPackedData {
		b.runData = append(b.runData, data...)
		data = b.runData[start:]
	}
	if b.run = append(b.run, waitingNode{path, b.ordered.tree.storedNode(stat, data, list)}); len(b.run) < slab.PrefetchRun {
		return nil
	}
	return b.insertRun()
}

func (b *UnorderedBuilder) insertRun() error {
	t, run := b.ordered.tree, b.run
	b.run, b.runData = run[:0], b.runData[:0]
	t.Prefetch(0, len(run), func(i int) string { return run[i].path })
	t.Prefetch(0, len(run), func(i int) string { return Parent(run[i].path) })
	for i := range run {
		if err := b.insert(run[i].path, &run[i].Node); err != nil {
			return err
		}
	}
	return nil
}

func (b *UnorderedBuilder) insert(path string, n *Node) error {
	t := b.ordered.tree
	if t.insert(b.parentOf(path), path, n) {
		return nil
	}
	r, _ := t.nodes.Find(path)
	if _, isPlaceholder := b.placeholders[r]; !isPlaceholder {
		return appearsTwice(path)
	}
	delete(b.placeholders, r)
	n.Sum = 0 // The failed insert has taken it out of the digest.
	t.digest.contentChanged(path, n)
	t.nodes.Store(r, (*slab.Node)(n))
	t.nodes.StoreCounters(r, (*slab.Node)(n))
	t.dataSize += int64(len(path) + len(n.Data))
	t.list(r, path, n)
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
	if err := b.insertRun(); err != nil {
		return nil, err
	}
	for r := range b.placeholders {
		return nil, fmt.Errorf("node %q is missing, though there are nodes below it", cmp.Or(b.ordered.tree.pathOf(r), "/"))
	}
	return b.ordered.Finish(zxid), nil
}
