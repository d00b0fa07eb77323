package tree

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// View is a tree as it was at one zxid. It needs no lock, and stays the same
// while the tree moves on.
type View struct {
	Zxid      int64
	Digest    uint64
	Sessions  map[int64]int32
	Verifiers map[int64]string
	Size      Size
	nodes     *slab.Nodes
}

// Freeze returns a view of the tree as it is. No node is copied until it changes.
func (t *Tree) Freeze() *View {
	return &View{t.zxid, t.digest.total, maps.Clone(t.sessions), maps.Clone(t.verifiers), t.Size(), t.nodes.Freeze()}
}

// Nodes yields every path and node, parents first. The root's path is empty.
func (v *View) Nodes() iter.Seq2[string, Node] {
	return func(yield func(string, Node) bool) {
		var path []byte
		var n slab.Node
		for r := range v.nodes.All() {
			v.nodes.Load(r, &n)
			if path = v.nodes.AppendPath(path[:0], r); !yield(string(path), Node(n)) {
				return
			}
		}
	}
}

// Builder makes a tree from the nodes of a snapshot.
type Builder struct {
	tree *Tree
	// The last node's parent, which is often the next one's too. At first it is the root.
	parent     slab.Ref
	parentPath string
}

// NewBuilder starts a tree with the given sessions and timeouts.
func NewBuilder(sessions map[int64]int32) *Builder {
	t := &Tree{
		nodes:        slab.New(),
		sessions:     map[int64]int32{},
		verifiers:    map[int64]string{},
		ephemerals:   map[int64]*owned{},
		expiries:     newExpiries(),
		quotas:       pathSet{},
		highCounters: pathSet{},
	}
	maps.Copy(t.sessions, sessions)
	return &Builder{tree: t}
}

// Add adds a node, with a copy of data. The root comes first, and a parent before its children.
func (b *Builder) Add(path string, stat Stat, data []byte, list acl.List) error {
	t := b.tree
	if path != "" && (!b.findParent(Parent(path)) || path[0] != '/' || path == "/") {
		return fmt.Errorf("node %q %w", path, errNoParent)
	}
	if n := t.storedNode(stat, data, list); !t.insert(b.parent, path, &n) {
		return appearsTwice(path)
	}
	return nil
}

// storedNode copies the data that the slab would not.
func (t *Tree) storedNode(stat Stat, data []byte, list acl.List) Node {
	if len(data) > MaxPackedData {
		data = bytes.Clone(data)
	}
	n := Node{Stat: stat, Data: data, ACL: list}
	// The session ids of servers 128 to 143, and 255, can look like TTL marks.
	switch _, isSession := t.sessions[stat.Owner]; {
	case stat.Owner == 0:
	case stat.Owner == containerMark:
		n.Kind = container
	case !isSession && (stat.Owner&^MaxTTLMs == ttlMark || stat.Owner&^maxTTLMs353 == math.MinInt64):
		n.Kind = ttl
	default:
		n.Kind = ephemeral
	}
	return n
}

func (b *Builder) findParent(path string) bool {
	if path == b.parentPath {
		return b.tree.nodes.Len() > 0
	}
	r, found := b.tree.nodes.Find(path)
	if found {
		b.parent, b.parentPath = r, path
	}
	return found
}

var errNoParent = errors.New("has no parent")

func appearsTwice(path string) error { return fmt.Errorf("node %q appears twice", path) }

// Finish returns the tree, with the built-in nodes that an old snapshot lacks.
func (b *Builder) Finish(zxid int64) *Tree {
	t := b.tree
	t.zxid = zxid
	addIfAbsent := func(path string, stat Stat, list acl.List) { _ = b.Add(path, stat, []byte{}, list) }
	for _, path := range [...]string{"", SystemPath, QuotaPath} {
		addIfAbsent(path, Stat{}, acl.Open)
	}
	addIfAbsent(ConfigPath, Stat{AVersion: -1}, acl.New(acl.Anyone(acl.Read)))
	var n Node
	for r := range t.expiries.stepOf { // Each was filed before its children came.
		t.nodes.Load(r, (*slab.Node)(&n))
		t.expiries.set(r, &n)
	}
	t.recountQuotas()
	return t
}
