package slab

import "iter"

// index finds nodes by a hash of their path. Go's map takes two or three cache
// misses where this takes one, which made it a third of a restart.
//
// Each shard grows by itself, so that no write waits for a large tree to be rehashed.
type index [1 << shardBits]shard

const shardBits = 8

// shard is a table with linear probing, at most three quarters full.
type shard struct {
	entries []entry // Its length is 0 or a power of two.
	count   int
}

// entry is free if its ref is the root's, which no index holds.
type entry struct {
	hash uint32
	ref  Ref
}

func (x *index) shard(hash uint32) *shard { return &x[hash>>(32-shardBits)] }

func (s *shard) wrap(i uint32) uint32 { return i & uint32(len(s.entries)-1) }

// candidates yields the nodes that have a hash.
func (x *index) candidates(hash uint32) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		s := x.shard(hash)
		for i := s.wrap(hash); s.count > 0 && s.entries[i].ref != Root; i = s.wrap(i + 1) {
			if s.entries[i].hash == hash && !yield(s.entries[i].ref) {
				return
			}
		}
	}
}

func (x *index) add(e entry) {
	s := x.shard(e.hash)
	s.count++
	if 4*s.count > 3*len(s.entries) {
		old := s.entries
		s.entries = make([]entry, max(2*len(old), 2))
		for _, e := range old {
			if e.ref != Root {
				s.place(e)
			}
		}
	}
	s.place(e)
}

func (s *shard) place(e entry) {
	i := s.wrap(e.hash)
	for s.entries[i].ref != Root {
		i = s.wrap(i + 1)
	}
	s.entries[i] = e
}

// remove drops an entry that is there, and places anew those that had to pass it.
func (x *index) remove(e entry) {
	s := x.shard(e.hash)
	i := s.wrap(e.hash)
	for s.entries[i] != e {
		i = s.wrap(i + 1)
	}
	s.entries[i], s.count = entry{}, s.count-1
	for i = s.wrap(i + 1); s.entries[i].ref != Root; i = s.wrap(i + 1) {
		e, s.entries[i] = s.entries[i], entry{}
		s.place(e)
	}
}
