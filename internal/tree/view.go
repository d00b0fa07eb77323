package tree

import (
	"fmt"
	"iter"
	"maps"

	"github.com/paddock-zk/paddock/internal/acl"
)

// View is a tree as it was at one zxid. It needs no lock, and stays the same
// while the tree moves on.
type View struct {
	Zxid     int64
	Digest   uint64
	Sessions map[int64]int32
	nodes    slab
}

// Freeze returns a view of the tree as it is. No node is copied until it changes.
func (t *Tree) Freeze() *View {
	return &View{t.zxid, t.digest.total, maps.Clone(t.sessions), t.nodes.freeze()}
}

// Nodes yields every path and node, parents first. The root's path is empty.
func (v *View) Nodes() iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) {
		v.nodes.walk(0, func(s *slot) bool { return yield(s.path, &s.Node) })
	}
}

// Builder makes a tree from the nodes of a snapshot.
type Builder struct{ tree *Tree }

// NewBuilder starts a tree with the given sessions and timeouts.
func NewBuilder(sessions map[int64]int32) Builder {
	t := &Tree{
		index:      map[string]ref{},
		sessions:   map[int64]int32{},
		ephemerals: map[int64]pathSet{},
		reapable:   pathSet{},
		quotas:     pathSet{},
	}
	maps.Copy(t.sessions, sessions)
	return Builder{t}
}

// Add adds a node. The root comes first, and a parent before its children.
func (b Builder) Add(path string, stat Stat, data []byte, list acl.List) error {
	t := b.tree
	if t.Get(path) != nil {
		return fmt.Errorf("node %q appears twice", path)
	}
	if path != "" && (path[0] != '/' || t.Get(Parent(path)) == nil) {
		return fmt.Errorf("node %q has no parent", path)
	}
	n := Node{Stat: stat, Data: data, ACL: list}
	// Server 255's session ids can look like TTL marks.
	switch _, isSession := t.sessions[stat.Owner]; {
	case stat.Owner == 0:
	case stat.Owner == containerMark:
		n.kind = container
	case stat.Owner&^MaxTTLMs == ttlMark && !isSession:
		n.kind = ttl
	default:
		n.kind = ephemeral
	}
	t.insert(path, n)
	return nil
}

// Finish returns the tree, with the built-in nodes that an old snapshot lacks.
func (b Builder) Finish(zxid int64) *Tree {
	t := b.tree
	t.zxid = zxid
	for _, path := range [...]string{"", SystemPath, QuotaPath} {
		if t.Get(path) == nil {
			t.insert(path, Node{Data: []byte{}, ACL: acl.Open})
		}
	}
	if t.Get(ConfigPath) == nil {
		t.insert(ConfigPath, Node{Stat: Stat{AVersion: -1}, Data: []byte{}, ACL: acl.New(acl.Anyone(acl.Read))})
	}
	t.recountQuotas()
	return t
}
