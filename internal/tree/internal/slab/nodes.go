package slab

import (
	"bytes"
	"iter"
	"math"
)

// Ref is a node's place.
type Ref uint32

// Root is the first node inserted. It is nobody's child or sibling, so in a link it means none.
const Root Ref = 0

// slot is what every node has besides its record.
type slot struct {
	// record is the number of a directory instead, which then has the address, if its chunk is isDirectory.
	record             address
	parent, next, prev Ref
}

const isDirectory = math.MaxUint32

// directory is all that a node's children change. Only one that has had children has it. Its
// record has its whole path in place of its name, so a look-up reads two records at any depth.
type directory struct {
	record                address
	pzxid                 int64
	nameBytes, dataBytes  int // Of its children.
	pathsBelow, dataBelow int // In bytes, at any depth.
	cversion              int32
	children, below       int32 // Below counts at any depth.
	sum                   uint32
	firstChild            Ref
}

// Nodes is the reading side of a [Slab].
type Nodes struct {
	slots       table[slot]
	directories table[directory]
	records     arena
	acls        aclTable
}

func (s *Nodes) slot(r Ref) *slot { return s.slots.read(uint32(r)) }

var noDirectory directory

func (s *Nodes) directory(r Ref) *directory {
	if at := s.slot(r).record; at.chunk == isDirectory {
		return s.directories.read(at.offset)
	}
	return &noDirectory
}

func (s *Nodes) address(at *slot) address {
	if at.record.chunk == isDirectory {
		return s.directories.read(at.record.offset).record
	}
	return at.record
}

func (s *Nodes) name(at *slot) []byte {
	if at.record.chunk != isDirectory {
		return s.records.read(at.record).name()
	}
	path := s.path(at)
	return path[bytes.LastIndexByte(path, '/')+1:]
}

// path is only for a directory.
func (s *Nodes) path(at *slot) []byte {
	return s.records.read(s.directories.read(at.record.offset).record).name()
}

// Load fills n, whose Data is then the slab's own and must not be changed.
func (s *Nodes) Load(r Ref, n *Node) {
	at := s.slot(r)
	h := s.records.read(s.address(at)).unpack(n)
	if n.ACL = *s.acls.lists.read(h.acl); h.outsize != 0 {
		n.Data = s.records.read(address{chunk: h.outsize})[:h.dataLength:h.dataLength]
	}
	if at.record.chunk == isDirectory {
		d := s.directories.read(at.record.offset)
		n.Pzxid, n.CVersion, n.Children, n.Sum = d.pzxid, d.cversion, d.children, d.sum
	}
}

// Parent returns the node above r, or the root for itself.
func (s *Nodes) Parent(r Ref) Ref { return s.slot(r).parent }

// NameBytes returns the length of the names of r's children, together.
func (s *Nodes) NameBytes(r Ref) int { return s.directory(r).nameBytes }

// DataBytes returns the length of the data of r's children, together.
func (s *Nodes) DataBytes(r Ref) int { return s.directory(r).dataBytes }

// PathBytesBelow returns the length of the paths below r, at any depth, together.
func (s *Nodes) PathBytesBelow(r Ref) int { return s.directory(r).pathsBelow }

// MeasureBelow returns how many nodes are below r, at any depth, and the length of their data together.
func (s *Nodes) MeasureBelow(r Ref) (nodes, dataBytes int) {
	d := s.directory(r)
	return int(d.below), d.dataBelow
}

// Children yields the nodes just below r, and their names, in no set order. The
// loop may remove the one that it is given.
func (s *Nodes) Children(r Ref) iter.Seq2[Ref, []byte] {
	return func(yield func(Ref, []byte) bool) {
		for child := s.directory(r).firstChild; child != Root; {
			at := s.slot(child)
			next := at.next
			if !yield(child, s.name(at)) {
				return
			}
			child = next
		}
	}
}

// AppendPath appends the path of r. The root's is empty.
func (s *Nodes) AppendPath(b []byte, r Ref) []byte {
	switch at := s.slot(r); {
	case at.record.chunk == isDirectory:
		return append(b, s.path(at)...)
	case r == Root:
		return b
	default:
		return append(append(append(b, s.path(s.slot(at.parent))...), '/'), s.name(at)...)
	}
}

// isAt is not for the root.
func (s *Nodes) isAt(r Ref, path string) bool {
	at := s.slot(r)
	if at.record.chunk == isDirectory {
		return string(s.path(at)) == path
	}
	name := s.records.read(at.record).name()
	slash := len(path) - len(name) - 1
	return slash >= 0 && path[slash] == '/' && path[slash+1:] == string(name) && path[:slash] == string(s.path(s.slot(at.parent)))
}
