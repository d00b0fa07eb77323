// Package slab stores znodes compactly, and freezes them for a snapshot.
//
// A znode is a 20-byte slot, an immutable record in an arena, and an entry in an index: about 55
// bytes besides its name and data. Plain structs in a map by path take about 220. None of the three
// holds a pointer, so the collector's work does not grow with the tree. Each write pays for a
// little of the arena's compaction, so memory follows the live data, whatever its sizes.
package slab

import (
	"hash/maphash"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// Slab is nodes that can be found by path, and changed. It copies data of up to [MaxInline] bytes, and keeps any more as it is given.
type Slab struct {
	Nodes
	seed      maphash.Seed
	index     index
	unsettled *[len(index{})][]entry // For each shard.
}

// New returns a slab without even a root.
func New() *Slab {
	s := &Slab{seed: maphash.MakeSeed()}
	s.records.addChunk(nil)
	s.acls.lists.add(acl.Open)
	s.acls.uses = map[acl.List]aclUse{}
	return s
}

// Len counts the nodes.
func (s *Slab) Len() int { return s.slots.count }

// Freeze returns nodes that no later change touches. It counts as a read.
func (s *Slab) Freeze() *Nodes {
	return &Nodes{s.slots.freeze(), s.directories.freeze(), arena{chunks: s.records.chunks.freeze()}, aclTable{lists: s.acls.lists.freeze()}}
}

func (s *Slab) hash(path string) uint32 { return uint32(maphash.String(s.seed, path)) }

// Find looks a path up. The root's is empty.
func (s *Slab) Find(path string) (Ref, bool) { return s.find(s.hash(path), path) }

func (s *Slab) find(hash uint32, path string) (Ref, bool) {
	for r := range s.index.candidates(hash) {
		if s.isAt(r, path) {
			return r, true
		}
	}
	return Root, path == "" && s.Len() > 0
}

func (s *Slab) editSlot(r Ref) *slot { return s.slots.edit(uint32(r)) }

func (s *Slab) editDirectory(r Ref) *directory {
	if s.slot(r).record.chunk != isDirectory {
		s.makeDirectory(r)
	}
	return s.directories.edit(s.slot(r).record.offset)
}

func (s *Slab) makeDirectory(r Ref) {
	var n Node
	s.Load(r, &n)
	was := s.slot(r).record
	s.editSlot(r).record = s.addDirectory(r, string(s.AppendPath(nil, r)), &n)
	s.free(was, s.records.read(was).header())
}

func (s *Slab) addDirectory(r Ref, path string, n *Node) address {
	record := pack(&s.records, r, path, n, s.acls.hold(n.ACL))
	return address{isDirectory, s.directories.add(directory{record: record, pzxid: n.Pzxid, cversion: n.CVersion, sum: n.Sum})}
}

func (s *Slab) editAddress(r Ref) *address {
	if s.slot(r).record.chunk == isDirectory {
		return &s.editDirectory(r).record
	}
	return &s.editSlot(r).record
}

// Store stores all of n but what [Slab.StoreCounters] does, and its count of children.
func (s *Slab) Store(r Ref, n *Node) {
	at := s.editAddress(r)
	was, old := *at, s.records.read(*at)
	h := old.header()
	if growth := len(n.Data) - h.dataLength; growth != 0 {
		s.countAbove(r, 0, 0, growth)
	}
	*at = pack(&s.records, r, old.name(), n, s.acls.hold(n.ACL))
	if s.slot(r).record.chunk == isDirectory {
		s.editDirectory(r).sum = n.Sum
	}
	s.free(was, h)
}

// StoreCounters stores only the Pzxid, the CVersion and the Sum.
func (s *Slab) StoreCounters(r Ref, n *Node) {
	d := s.editDirectory(r)
	d.pzxid, d.cversion, d.sum = n.Pzxid, n.CVersion, n.Sum
}

// free lets go of a record that no node has, and compacts until it is paid for.
func (s *Slab) free(at address, h header) {
	if s.acls.release(h.acl); h.outsize != 0 {
		s.records.chunks.remove(h.outsize)
	}
	for s.records.free(at, h.size()); s.records.isWasteful(); {
		at, record := s.records.nextToSweep()
		if r := record.ref(); s.slots.has(uint32(r)) && s.address(s.slot(r)) == at {
			*s.editAddress(r) = s.records.move(at, record)
		} else {
			s.records.pass(at, record)
		}
	}
}

// Insert adds n under the parent that path names, or with an empty
// path, as the root. It reports false if path is taken.
func (s *Slab) Insert(parent Ref, path string, n *Node) (Ref, bool) {
	hash := s.hash(path)
	if s.unsettled != nil && path != "" && !hasCounters(n) {
		e, list := entry{hash, s.add(parent, path, n)}, &s.unsettled[shardOf(hash)]
		*list = append(*list, e)
		return e.ref, true
	}
	if _, taken := s.find(hash, path); taken {
		return Root, false
	}
	r := s.add(parent, path, n)
	if r != Root {
		s.index.add(entry{hash, r})
	}
	return r, true
}

// add leaves the node out of the index.
func (s *Slab) add(parent Ref, path string, n *Node) Ref {
	r, name := Ref(s.slots.add(slot{parent: parent})), nameOf(path)
	if hasCounters(n) {
		s.editSlot(r).record = s.addDirectory(r, path, n)
	} else {
		s.editSlot(r).record = pack(&s.records, r, name, n, s.acls.hold(n.ACL))
	}
	if r != Root {
		s.link(r, parent, len(name))
		s.countAbove(r, 1, len(path), len(n.Data))
	}
	return r
}

func hasCounters(n *Node) bool { return n.CVersion != 0 || n.Pzxid != n.Czxid }

func (s *Slab) link(r, parent Ref, nameLength int) {
	above := s.editDirectory(parent)
	if above.firstChild != Root {
		s.editSlot(above.firstChild).prev = r
	}
	s.editSlot(r).next, above.firstChild = above.firstChild, r
	above.children, above.nameBytes = above.children+1, above.nameBytes+nameLength
}

func nameOf(path string) string { return path[strings.LastIndexByte(path, '/')+1:] }

// countAbove changes the counts of each node above r.
func (s *Slab) countAbove(r Ref, nodes int32, pathBytes, dataBytes int) {
	for at, childBytes := s.slot(r), dataBytes; r != Root; childBytes = 0 {
		r, at = at.parent, s.slot(at.parent)
		d := s.directories.edit(at.record.offset)
		d.below, d.pathsBelow = d.below+nodes, d.pathsBelow+pathBytes
		d.dataBytes, d.dataBelow = d.dataBytes+childBytes, d.dataBelow+dataBytes
	}
}

// Remove drops the node r at path, which has no children.
func (s *Slab) Remove(r Ref, path string) {
	at, record := *s.slot(r), s.address(s.slot(r))
	h := s.records.read(record).header()
	above := s.editDirectory(at.parent)
	above.children, above.nameBytes = above.children-1, above.nameBytes-len(nameOf(path))
	s.countAbove(r, -1, -len(path), -h.dataLength)
	if at.prev == Root {
		above.firstChild = at.next
	} else {
		s.editSlot(at.prev).next = at.next
	}
	if at.next != Root {
		s.editSlot(at.next).prev = at.prev
	}
	s.index.remove(entry{s.hash(path), r})
	if s.slots.remove(uint32(r)); at.record.chunk == isDirectory {
		s.directories.remove(at.record.offset)
	}
	s.free(record, h)
}
