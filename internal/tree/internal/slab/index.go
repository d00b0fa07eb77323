package slab

import (
	"iter"
	"slices"
)

// index finds nodes by a hash of their path. Go's map takes two or three cache
// misses where this takes one, which made it a third of a restart.
//
// Each shard is resized by itself, so that no write waits for a large tree to be rehashed.
type index [1 << shardBits]shard

const (
	shardBits = 8
	// A shard is resized when it is fuller or emptier than these, in percent, and then has the usual load.
	mostLoad, leastLoad, usualLoad = 80, 25, 62
	minEntries                     = 4
)

// shard is a table with linear probing. Homes are in the order of their hashes, so a resize runs through memory once.
type shard struct {
	entries []entry
	count   int
}

// entry is free if its ref is the root's, which no index holds.
type entry struct {
	hash uint32
	ref  Ref
}

func shardOf(hash uint32) uint32 { return hash >> (32 - shardBits) }

func (x *index) shard(hash uint32) *shard { return &x[shardOf(hash)] }

func (s *shard) home(hash uint32) int {
	return int(uint64(hash<<shardBits) * uint64(len(s.entries)) >> 32)
}

func (s *shard) after(i int) int {
	if i++; i < len(s.entries) {
		return i
	}
	return 0
}

// candidates yields the nodes that have a hash.
func (x *index) candidates(hash uint32) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		s := x.shard(hash)
		for i := s.home(hash); s.count > 0 && s.entries[i].ref != Root; i = s.after(i) {
			if s.entries[i].hash == hash && !yield(s.entries[i].ref) {
				return
			}
		}
	}
}

func (x *index) add(e entry) {
	s := x.shard(e.hash)
	s.makeRoom(1)
	s.count++
	s.place(e)
}

func (s *shard) makeRoom(more int) {
	if 100*(s.count+more) > mostLoad*len(s.entries) {
		s.resize(s.count + more)
	}
}

func (s *shard) resize(count int) {
	old := s.entries
	s.entries = slices.Grow([]entry(nil), max(100*count/usualLoad, minEntries))
	s.entries = s.entries[:cap(s.entries)] // The allocator has rounded it up.
	for _, e := range old {
		if e.ref != Root {
			s.place(e)
		}
	}
}

func (s *shard) place(e entry) {
	i := s.home(e.hash)
	for s.entries[i].ref != Root {
		i = s.after(i)
	}
	s.entries[i] = e
}

// remove drops an entry that is there, and moves up those that had to pass it.
func (x *index) remove(e entry) {
	s := x.shard(e.hash)
	hole := s.home(e.hash)
	for s.entries[hole] != e {
		hole = s.after(hole)
	}
	for i := s.after(hole); s.entries[i].ref != Root; i = s.after(i) {
		if s.distance(s.home(s.entries[i].hash), i) >= s.distance(hole, i) {
			s.entries[hole], hole = s.entries[i], i
		}
	}
	s.entries[hole] = entry{}
	if s.count--; 100*(s.count+minEntries) < leastLoad*len(s.entries) {
		s.resize(s.count)
	}
}

func (s *shard) distance(from, to int) int {
	if to < from {
		to += len(s.entries)
	}
	return to - from
}
