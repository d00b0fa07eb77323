package tree

import "slices"

// ref is a node's place in the slab. The root is at 0 and is nobody's child or
// sibling, so in a link 0 means none.
type ref int32

// slot links nodes by index, which leaves the collector little to chase.
type slot struct {
	Node
	path                   string
	firstChild, next, prev ref
}

const pageSize = 64

type page struct {
	generation uint64
	slots      [pageSize]slot
}

// slab stores nodes in pages that are copied on the first write after a freeze.
type slab struct {
	pages      []*page
	generation uint64
	used       ref
	free       []ref
}

func (s *slab) read(r ref) *slot { return &s.pages[r/pageSize].slots[r%pageSize] }

func (s *slab) edit(r ref) *slot {
	p := s.pages[r/pageSize]
	if p.generation != s.generation {
		p = &page{s.generation, p.slots}
		s.pages[r/pageSize] = p
	}
	return &p.slots[r%pageSize]
}

// freeze returns a slab that no later edit changes, for one pointer a page.
func (s *slab) freeze() slab {
	s.generation++
	return slab{pages: slices.Clone(s.pages)}
}

func (s *slab) allocate() ref {
	if last := len(s.free) - 1; last >= 0 {
		r := s.free[last]
		s.free = s.free[:last]
		return r
	}
	if s.used%pageSize == 0 {
		s.pages = append(s.pages, &page{generation: s.generation})
	}
	s.used++
	return s.used - 1
}

func (s *slab) release(r ref) {
	*s.edit(r) = slot{}
	s.free = append(s.free, r)
}

func (s *slab) link(parent, child ref) {
	p := s.edit(parent)
	if p.firstChild != 0 {
		s.edit(p.firstChild).prev = child
	}
	s.edit(child).next, p.firstChild = p.firstChild, child
	p.Children++
}

func (s *slab) unlink(parent, child ref) {
	p, c := s.edit(parent), s.read(child)
	if c.prev == 0 {
		p.firstChild = c.next
	} else {
		s.edit(c.prev).next = c.next
	}
	if c.next != 0 {
		s.edit(c.next).prev = c.prev
	}
	p.Children--
}

// walk visits r and all below it, parents first, until visit returns false.
func (s *slab) walk(r ref, visit func(*slot) bool) bool {
	top := s.read(r)
	if !visit(top) {
		return false
	}
	for child := top.firstChild; child != 0; child = s.read(child).next {
		if !s.walk(child, visit) {
			return false
		}
	}
	return true
}
