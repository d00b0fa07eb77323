package tree

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/tree/internal/slab"
)

// Names lists what was looked up in a tree, as of the moment of both.
type Names struct{ nodes *slab.Nodes }

// Names holds until the tree changes.
func (t *Tree) Names() Names { return Names{&t.nodes.Nodes} }

// FreezeNames holds for good, so a long list can be made with no lock. It counts as a read.
func (t *Tree) FreezeNames() Names { return Names{t.nodes.Freeze()} }

// Place is where a znode is, for as long as the [Names] of that moment hold.
type Place slab.Ref

// Place looks up path, which must exist.
func (t *Tree) Place(path string) Place {
	r, _ := t.nodes.Find(key(path))
	return Place(r)
}

// Contents measures what is below a znode, in bytes but for the count.
type Contents struct {
	ChildNames, ChildData        int
	Descendants, DescendantPaths int
}

// Measure takes no longer for a large subtree.
func (n Names) Measure(p Place) Contents {
	r := slab.Ref(p)
	descendants, _ := n.nodes.MeasureBelow(r)
	return Contents{n.nodes.NameBytes(r), n.nodes.DataBytes(r), descendants, n.nodes.PathBytesBelow(r)}
}

// Children yields the znodes just below p, and their names, in no set order.
func (n Names) Children(p Place) iter.Seq2[Place, []byte] {
	return func(yield func(Place, []byte) bool) {
		for r, name := range n.nodes.Children(slab.Ref(p)) {
			if !yield(Place(r), name) {
				return
			}
		}
	}
}

// Load fills node.
func (n Names) Load(p Place, node *Node) { n.nodes.Load(slab.Ref(p), (*slab.Node)(node)) }

// AppendPath appends the path of p, which for the root is empty.
func (n Names) AppendPath(b []byte, p Place) []byte { return n.nodes.AppendPath(b, slab.Ref(p)) }

// Paths yields those of o, in no set order.
func (n Names) Paths(o Owned) iter.Seq[string] {
	return func(yield func(string) bool) {
		var path []byte
		for _, r := range o.refs {
			if path = n.nodes.AppendPath(path[:0], r); !yield(string(path)) {
				return
			}
		}
	}
}

// Subtree is a znode and all below it, as they were at one moment. It needs no lock.
type Subtree struct {
	Names
	Root   Place
	Exists bool
}

// FreezeSubtree counts as a read.
func (t *Tree) FreezeSubtree(path string) Subtree {
	r, exists := t.nodes.Find(key(path))
	return Subtree{t.FreezeNames(), Place(r), exists}
}
