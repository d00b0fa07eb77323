package slab

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// mark names a node for good, though its place is used again once it has gone.
type mark struct {
	at    Ref
	czxid int64
}

func (s *Slab) mark(r Ref) mark {
	var n Node
	s.Load(r, &n)
	return mark{r, n.Czxid}
}

func (s *Slab) has(m mark) bool { return s.slots.has(uint32(m.at)) && s.mark(m.at) == m }

// ChildrenAmidChange is [Nodes.Children] for a slab that may change at any yield,
// and before the first. A child that stays throughout is yielded once. That rests on
// new children going to the front, so that the others keep their order.
func (s *Slab) ChildrenAmidChange(r Ref) iter.Seq2[Ref, []byte] {
	parent := s.mark(r)
	return func(yield func(Ref, []byte) bool) {
		var passed []mark
		for s.has(parent) {
			for len(passed) > 0 && !s.has(passed[len(passed)-1]) {
				passed = passed[:len(passed)-1]
			}
			child := s.directory(r).firstChild
			if len(passed) > 0 {
				child = s.slot(passed[len(passed)-1].at).next
			}
			if child == Root {
				return
			}
			passed = append(passed, s.mark(child))
			if !yield(child, s.name(s.slot(child))) {
				return
			}
		}
	}
}

// ACLsUpFrom yields that of r, and then of each node above it.
func (s *Nodes) ACLsUpFrom(r Ref) iter.Seq[acl.List] {
	return func(yield func(acl.List) bool) {
		var n Node
		for at := r; ; at = s.Parent(at) {
			if s.Load(at, &n); !yield(n.ACL) || at == Root {
				return
			}
		}
	}
}
