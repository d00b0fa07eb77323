package slab

import (
	"encoding/binary"
	"math/bits"
	"slices"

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

// Kind says what ends a znode's life.
type Kind uint8

// Node is a znode, unpacked.
type Node struct {
	Stat
	Data     []byte
	ACL      acl.List
	Children int32

	ContentSum uint32 // CRC of path and data, so a new child does not rehash them.
	Sum        uint32 // This node's term of the tree's digest.
	Kind       Kind
}

// record is a znode's name, and all that only a create or a setData sets. It
// never leaves memory.
//
//	size varint | name | head u32 | czxid | mzxid - czxid | ctime | mtime - ctime | version | owner | data
//
// Each number lacks its leading zero bytes. From its low end, the head has four bits
// for the size of each, then the kind. Varints are much slower to read.
type record []byte

const (
	headSize = 4
	numbers  = 6
	wordSize = 8
	kindAt   = 4 * numbers
	nullData = 1 << 31
)

func pack[Name string | []byte](name Name, n *Node) record {
	head := uint32(n.Kind) << kindAt
	if n.Data == nil {
		head |= nullData
	}
	var stat [headSize + numbers*wordSize]byte
	end := headSize
	for i, v := range [numbers]int64{n.Czxid, n.Mzxid - n.Czxid, n.Ctime, n.Mtime - n.Ctime, int64(n.Version), n.Owner} {
		size := (bits.Len64(uint64(v)) + 7) / 8
		binary.LittleEndian.PutUint64(stat[end:], uint64(v))
		head, end = head|uint32(size)<<(4*i), end+size
	}
	binary.LittleEndian.PutUint32(stat[:], head)
	size := binary.AppendUvarint(make([]byte, 0, binary.MaxVarintLen64), uint64(len(name)))
	// A whole word can be read at each number.
	r := make(record, 0, len(size)+len(name)+end+max(len(n.Data), wordSize))
	return append(append(append(append(r, size...), name...), stat[:end]...), n.Data...)
}

func (r record) cutName() (name []byte, rest record) {
	size, start := binary.Uvarint(r)
	return r[start:][:size:size], r[start:][size:]
}

func (r record) unpack(n *Node) {
	_, r = r.cutName()
	head, end := binary.LittleEndian.Uint32(r), uint32(headSize)
	var v [numbers]int64
	for i := range v {
		size := head >> (4 * i) & 0xf
		v[i] = int64(binary.LittleEndian.Uint64(r[end:end+wordSize]) & (1<<(8*size) - 1))
		end += size
	}
	n.Czxid, n.Mzxid, n.Ctime, n.Mtime, n.Version, n.Owner = v[0], v[0]+v[1], v[2], v[2]+v[3], int32(v[4]), v[5]
	n.Kind, n.Data = Kind(head&^nullData>>kindAt), slices.Clip(r[end:])
	if head&nullData != 0 {
		n.Data = nil
	}
}
