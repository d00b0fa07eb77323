package tree

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// maxPlaceholderDepth bounds what one node can cost, since each of its placeholders stores a whole path.
const maxPlaceholderDepth = 32

// UnorderedBuilder makes a tree from nodes that come in any order. A placeholder stands in
// for a parent that has yet to come, so only very deep nodes are held beside the tree.
type UnorderedBuilder struct {
	ordered      *Builder
	placeholders refSet
	// Nodes are inserted a run at a time, so that their cache misses overlap.
	run     []waitingNode
	runData []byte
	deep    []waitingNode // Those below maxPlaceholderDepth, which wait for Finish.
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
	if strings.Count(path, "/") > maxPlaceholderDepth {
		b.deep = append(b.deep, waitingNode{path, Node{Stat: stat, Data: bytes.Clone(data), ACL: list}})
		return nil
	}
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
		return nil, missingParent(b.ordered.tree.pathOf(r))
	}
	slices.SortFunc(b.deep, func(a, b waitingNode) int { return cmp.Compare(len(a.path), len(b.path)) })
	for _, n := range b.deep {
		if !b.ordered.findParent(Parent(n.path)) {
			return nil, missingParent(Parent(n.path))
		}
		if err := b.ordered.Add(n.path, n.Stat, n.Data, n.ACL); err != nil {
			return nil, err
		}
	}
	return b.ordered.Finish(zxid), nil
}

func missingParent(path string) error {
	return fmt.Errorf("node %.200q is missing, though there are nodes below it", cmp.Or(path, "/"))
}
