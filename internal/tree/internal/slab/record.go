package slab

import (
	"encoding/binary"
	"math/bits"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// Stat is a znode's metadata as it is stored.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime int64
	Version                    int32
	CVersion                   int32 // Counts creates only.
	AVersion                   int32
	Owner                      int64 // A session, or the mark of a container or TTL node.
	Pzxid                      int64
}

// Kind says what ends a znode's life. There are at most four.
type Kind uint8

// Node is a znode, unpacked.
type Node struct {
	Stat
	Data     []byte
	ACL      acl.List
	Children int32
	Sum      uint32 // This node's term of the tree's digest.
	Kind     Kind
}

// record is a znode's name, and all that its children do not change. It never leaves
// memory. The slice may go on past the record's end.
//
//	ref u32 | sum u32 | head u32 | length varint | name | numbers | rare fields | data
//
// Each number lacks its leading zero bytes. From its low end, the head has four bits for
// the size of each, and then the flags. Varints are much slower to read.
type record []byte

const (
	sumAt, headAt, nameAt = 4, 8, 12

	numbers  = 7
	wordSize = 8
	// The rare fields are the owner, the ACL's version, and the chunk of outsize data.
	rareSize = 16

	kindAt        = 4 * numbers
	hasNullData   = 1 << 30
	hasRareFields = 1 << 31

	// epochMs is in 2020. A time since then takes five bytes until 2055.
	epochMs = 1_600_000_000_000
)

// header says where the parts of a record are.
type header struct {
	dataAt, dataLength int
	acl, outsize       uint32
}

func (h header) size() int {
	if h.outsize != 0 {
		return h.dataAt
	}
	return h.dataAt + h.dataLength
}

// pack adds a record of n to the arena.
func pack[Name string | []byte](a *arena, r Ref, name Name, n *Node, aclNumber uint32) address {
	head, data := uint32(n.Kind)<<kindAt, n.Data
	if data == nil {
		head |= hasNullData
	}
	var outsize uint32
	if len(data) > MaxInline {
		outsize, data = a.addChunk(data), nil
	}
	var stat [numbers*wordSize + rareSize]byte
	var end int
	for i, v := range [numbers]int64{
		int64(len(n.Data)), int64(aclNumber), n.Czxid, n.Mzxid - n.Czxid, n.Ctime - epochMs, n.Mtime - n.Ctime, int64(uint32(n.Version)),
	} {
		size := (bits.Len64(uint64(v)) + 7) / 8
		binary.LittleEndian.PutUint64(stat[end:], uint64(v))
		head, end = head|uint32(size)<<(4*i), end+size
	}
	if n.Owner != 0 || n.AVersion != 0 || outsize != 0 {
		binary.LittleEndian.PutUint64(stat[end:], uint64(n.Owner))
		binary.LittleEndian.PutUint64(stat[end+wordSize:], uint64(outsize)<<32|uint64(uint32(n.AVersion)))
		head, end = head|hasRareFields, end+rareSize
	}
	length := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64), uint64(len(name)))
	at, room := a.allocate(nameAt + len(length) + len(name) + end + len(data))
	binary.LittleEndian.PutUint32(room, uint32(r))
	binary.LittleEndian.PutUint32(room[sumAt:], n.Sum)
	binary.LittleEndian.PutUint32(room[headAt:], head)
	_ = append(append(append(append(room[:nameAt], length...), name...), stat[:end]...), data...)
	return at
}

func (r record) ref() Ref { return Ref(binary.LittleEndian.Uint32(r)) }

func (r record) nameBounds() (start, end int) {
	length, size := binary.Uvarint(r[nameAt:])
	return nameAt + size, nameAt + size + int(length)
}

func (r record) name() []byte {
	start, end := r.nameBounds()
	return r[start:end:end]
}

func (r record) header() header { return r.unpack(new(Node)) }

// unpack fills n as for a node that has never had a child, but for its ACL and any outsize data.
func (r record) unpack(n *Node) header {
	_, end := r.nameBounds()
	head := binary.LittleEndian.Uint32(r[headAt:])
	var v [numbers]int64
	for i := range v {
		size := head >> (4 * i) & 0xf
		end += int(size)
		// The word that ends here is read, since the bytes after a record may be being written.
		v[i] = int64(binary.LittleEndian.Uint64(r[end-wordSize:end]) >> (64 - 8*size))
	}
	h := header{dataAt: end, dataLength: int(v[0]), acl: uint32(v[1])}
	n.Stat = Stat{Czxid: v[2], Pzxid: v[2], Mzxid: v[2] + v[3], Ctime: v[4] + epochMs, Mtime: v[4] + epochMs + v[5], Version: int32(v[6])}
	n.Kind, n.Sum, n.Children = Kind(head>>kindAt&3), binary.LittleEndian.Uint32(r[sumAt:]), 0
	if head&hasRareFields != 0 {
		rest := binary.LittleEndian.Uint64(r[end+wordSize:])
		n.Owner, n.AVersion = int64(binary.LittleEndian.Uint64(r[end:])), int32(rest)
		h.dataAt, h.outsize = end+rareSize, uint32(rest>>32)
	}
	if n.Data = r[h.dataAt:h.size():h.size()]; head&hasNullData != 0 {
		n.Data = nil
	}
	return h
}
