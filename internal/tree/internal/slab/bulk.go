package slab

// This file loads many nodes at once. To index each as it comes costs a cache miss, and in all, several
// moves as the index grows. So they wait in a list for each shard, which is then built while it is in the cache.

// Unsettle makes [Slab.Insert] quick, until [Slab.Settle]. Meanwhile a new node can be
// found only if it has had children, a path that is taken may go unnoticed, and nothing else may change.
func (s *Slab) Unsettle() { s.unsettled = new([len(s.index)][]entry) }

// Settle indexes the nodes that wait. If two have one path, it returns that, and the slab is of no more use.
func (s *Slab) Settle() (taken string, ok bool) {
	unsettled := s.unsettled
	s.unsettled = nil
	for i := range unsettled {
		s.index[i].makeRoom(len(unsettled[i]))
		for _, e := range unsettled[i] {
			for other := range s.index.candidates(e.hash) {
				if a, b := s.slot(e.ref), s.slot(other); a.parent == b.parent && string(s.name(a)) == string(s.name(b)) {
					return string(s.AppendPath(nil, other)), false
				}
			}
			s.index.add(e)
		}
		unsettled[i] = nil
	}
	return "", true
}
