package slab

import (
	"iter"
	"slices"
)

// Below yields the node r and all below it.
func (s *Nodes) Below(r Ref) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		for at := r; yield(at); {
			next := s.directory(at).firstChild
			for ; next == Root; at = s.Parent(at) {
				if at == r {
					return
				}
				next = s.slot(at).next
			}
			at = next
		}
	}
}

// All yields every node, parents first. Otherwise it goes by their places in
// memory, which is several times as fast as following their links.
func (s *Nodes) All() iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		isDone := make([]bool, s.directories.limit()) // Only a directory can come before its place.
		var due []Ref                                 // A node, and the ancestors that it waits for.
		for place, at := range s.slots.all() {
			r := Ref(place)
			if due = due[:0]; at.record.chunk != 0 && at.record.chunk != isDirectory {
				due, r, at = append(due, r), at.parent, s.slot(at.parent)
			}
			for ; at.record.chunk == isDirectory && !isDone[at.record.offset]; r, at = at.parent, s.slot(at.parent) {
				due, isDone[at.record.offset] = append(due, r), true
			}
			for _, r := range slices.Backward(due) {
				if !yield(r) {
					return
				}
			}
		}
	}
}
