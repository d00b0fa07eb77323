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

// Directory is a znode whose children are to be listed.
type Directory struct {
	NameBytes int // Of all its children.
	ref       slab.Ref
}

// Directory looks up path, which must exist.
func (t *Tree) Directory(path string) Directory {
	r, _ := t.nodes.Find(key(path))
	return Directory{t.nodes.NameBytes(r), r}
}

// Children yields the names below d, in no set order.
func (n Names) Children(d Directory) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for _, name := range n.nodes.Children(d.ref) {
			if !yield(name) {
				return
			}
		}
	}
}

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
