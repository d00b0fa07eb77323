package slab

import (
	"encoding/binary"

	"github.com/paddock-zk/paddock/internal/acl"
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
// never leaves memory. Its numbers are varints.
//
//	size | name | kind | czxid | mzxid - czxid | ctime | mtime - ctime | version | owner | data
type record []byte

// nullData is set beside the kind.
const nullData = 0x80

func pack[Name string | []byte](name Name, n *Node) record {
	var sizeSpace [binary.MaxVarintLen64]byte
	var statSpace [1 + 6*binary.MaxVarintLen64]byte
	size, stat := binary.AppendUvarint(sizeSpace[:0], uint64(len(name))), append(statSpace[:0], byte(n.Kind))
	if n.Data == nil {
		stat[0] |= nullData
	}
	for _, v := range [...]int64{n.Czxid, n.Mzxid - n.Czxid, n.Ctime, n.Mtime - n.Ctime, int64(n.Version), n.Owner} {
		stat = binary.AppendUvarint(stat, uint64(v))
	}
	r := make(record, 0, len(size)+len(name)+len(stat)+len(n.Data))
	return append(append(append(append(r, size...), name...), stat...), n.Data...)
}

func (r record) cutName() (name []byte, rest record) {
	size, r := r.cutNumber()
	return r[:size:size], r[size:]
}

func (r record) cutNumber() (int64, record) {
	v, size := binary.Uvarint(r)
	return int64(v), r[size:]
}

func (r record) unpack(n *Node) {
	_, r = r.cutName()
	kind, r := r[0], r[1:]
	var v [6]int64
	for i := range v {
		v[i], r = r.cutNumber()
	}
	n.Czxid, n.Mzxid, n.Ctime, n.Mtime, n.Version, n.Owner = v[0], v[0]+v[1], v[2], v[2]+v[3], int32(v[4]), v[5]
	if n.Kind, n.Data = Kind(kind&^nullData), r; kind&nullData != 0 {
		n.Data = nil
	}
}
