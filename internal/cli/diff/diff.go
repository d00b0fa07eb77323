// Package diff says how a subtree differs between two moments.
package diff

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/tree"
)

// change is a znode that differs. It was created if before is nil, and deleted if after is.
type change struct {
	path          string
	before, after *tree.Node
	differs       []string // If both are set.
}

// side is a znode as one of the two subtrees has it, if that does.
type side struct {
	names  tree.Names
	place  tree.Place
	exists bool
}

type child struct {
	name  []byte
	place tree.Place
}

func (s side) children() (all []child) {
	if s.exists {
		for place, name := range s.names.Children(s.place) {
			all = append(all, child{name, place})
		}
	}
	slices.SortFunc(all, func(a, b child) int { return bytes.Compare(a.name, b.name) })
	return all
}

// take returns the first of children if it has this name, and what is left of them.
func (s side) take(children []child, name []byte) (side, []child) {
	if len(children) == 0 || !bytes.Equal(children[0].name, name) {
		return side{}, children
	}
	return side{s.names, children[0].place, true}, children[1:]
}

func (s side) load(n *tree.Node) *tree.Node {
	if !s.exists {
		return nil
	}
	s.names.Load(s.place, n)
	return n
}

// changes yields parents before their children, and siblings by their bytes. Each is valid until the next.
// It leaves out the znodes in which servers keep their own notes, unless they are asked for.
func changes(root string, before, after tree.Subtree) iter.Seq[change] {
	return func(yield func(change) bool) {
		var old, current tree.Node
		var walk func(path []byte, a, b side) bool
		walk = func(path []byte, a, b side) bool {
			c := change{before: a.load(&old), after: b.load(&current)}
			if c.differs = differences(c.before, c.after); a.exists != b.exists || c.differs != nil {
				if c.path = "/" + strings.TrimPrefix(string(path), "/"); !yield(c) {
					return false
				}
			}
			for olds, news := a.children(), b.children(); len(olds)+len(news) > 0; {
				var name []byte
				if len(news) == 0 || len(olds) > 0 && bytes.Compare(olds[0].name, news[0].name) < 0 {
					name = olds[0].name
				} else {
					name = news[0].name
				}
				var childA, childB side
				childA, olds = a.take(olds, name)
				childB, news = b.take(news, name)
				childPath := append(append(path, '/'), name...)
				if string(childPath) != tree.IdentityPath && !walk(childPath, childA, childB) {
					return false
				}
				path = childPath[:len(path)] // It may have grown.
			}
			return true
		}
		walk([]byte(strings.TrimSuffix(root, "/")), side{before.Names, before.Root, before.Exists}, side{after.Names, after.Root, after.Exists})
	}
}

// differences goes by what a znode holds, so one that was written or made again just as it was has none.
func differences(before, after *tree.Node) (parts []string) {
	if before == nil || after == nil {
		return nil
	}
	if !bytes.Equal(before.Data, after.Data) || (before.Data == nil) != (after.Data == nil) {
		parts = append(parts, "data")
	}
	if before.ACL != after.ACL {
		parts = append(parts, "acl")
	}
	if before.Owner != after.Owner {
		parts = append(parts, "mode")
	}
	return parts
}
