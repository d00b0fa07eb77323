// Package keeper finds and reads the files of ClickHouse Keeper. It never changes them.
//
// A snapshot is one zstd stream, or ClickHouse's compressed blocks, of these parts:
//
//	version u8 | Raft's metadata | zxid, digest (5+) | next session i64
//	ACL table (1+) | nodes | sessions | Raft's membership (optional)
//
// Numbers are little-endian, a count is a u64, and a string follows its length as a varint.
//
// Invariant: [Snapshot.Read] returns nil only if the whole file has parsed and its checksums hold.
// The nodes that it has passed on may be damaged, so callers must not store them before it returns.
package keeper

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// NewestVersion is the last format of a snapshot that this package knows.
const NewestVersion = 9

// The versions in which the format changed.
const (
	withACLTable     = 1
	withNodeSize     = 4
	withZxid         = 5
	withoutNodeSize  = 6 // The data's length and the sequential flag went too.
	withWideCounters = 7 // An ACL's id became narrow.
	withTTL          = 8
)

// ErrDamaged marks a snapshot that breaks its format.
var ErrDamaged = errors.New("it is damaged or cut short")

// Node is a znode.
type Node struct {
	Path string
	Data []byte
	ACL  acl.List

	Czxid, Mzxid, Pzxid, Ctime, Mtime int64
	Version, AVersion                 int32
	// Owner is a session, or ZooKeeper's mark of a container. Keeper's converter leaves the marks of TTL nodes here too.
	Owner int64
	// Sequence is the number of the next sequential child. Keeper's cversion counts other writes as well.
	Sequence int64
	TTLMs    int64 // 0 unless it is a TTL node.
}

// Snapshot is an open snapshot, whose header has been read.
type Snapshot struct {
	Version int
	// Index is the last entry of the changelog that it includes.
	Index uint64
	Zxid  int64
	Nodes uint64
	// Sessions is set by [Snapshot.Read].
	Sessions uint64

	in    decoder
	plain io.Closer
	lists map[uint64]acl.List
}

// NewSnapshot reads the header of a snapshot. The caller closes both that and file.
func NewSnapshot(file io.Reader) (*Snapshot, error) {
	plain, err := decompress(bufio.NewReader(file))
	if err != nil {
		return nil, err
	}
	s := &Snapshot{in: newDecoder(plain), plain: plain, lists: map[uint64]acl.List{0: acl.Open, math.MaxUint64: acl.Open}}
	if err := s.readHeader(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close frees the decompressor.
func (s *Snapshot) Close() { s.plain.Close() }

func (s *Snapshot) readHeader() error {
	in := &s.in
	if s.Version = int(in.uint8()); s.Version > NewestVersion {
		return fmt.Errorf("its version is %d, and this Paddock reads 0 to %d; use a later Paddock, or set Keeper's "+
			"write_snapshot_version to %[2]d or less and take another snapshot", s.Version, NewestVersion)
	}
	const indexAt, indexEnd = 1, 9 // After the kind of snapshot.
	if raft := in.bytes(nil); len(raft) >= indexEnd {
		s.Index = binary.LittleEndian.Uint64(raft[indexAt:])
	} else {
		in.fail(errors.New("its Raft metadata is too short"))
	}
	if s.Zxid = int64(s.Index); s.Version >= withZxid {
		s.Zxid = in.int64()
		if hasDigest := in.uint8() != 0; hasDigest {
			in.uint64()
		}
	}
	in.int64() // The next session's id.
	if s.Version >= withACLTable {
		for range in.counted(in.uint64()) {
			id := s.readACLID()
			s.lists[id] = s.readACL()
		}
	}
	s.Nodes = in.uint64()
	return s.damage()
}

func (s *Snapshot) readACLID() uint64 {
	if s.Version >= withWideCounters {
		return uint64(uint32(s.in.int32()))
	}
	return s.in.uint64()
}

func (s *Snapshot) readACL() acl.List {
	var entries []acl.Entry
	for range s.in.counted(s.in.uint64()) {
		entries = append(entries, acl.Entry{Perms: s.in.int32(), Scheme: s.in.text(), ID: s.in.text()})
	}
	if entries == nil {
		return acl.Open
	}
	return acl.New(entries...)
}

// Read passes each node to add, which must not keep it or its data. A child may come
// before its parent. An error of add ends the reading, and is returned as it is.
func (s *Snapshot) Read(add func(*Node) error) error {
	in := &s.in
	n := Node{Data: []byte{}} // Keeper has no null.
	for range in.counted(s.Nodes) {
		if s.readNode(&n); in.err != nil {
			break
		}
		if err := add(&n); err != nil {
			return err
		}
	}
	s.Sessions = in.uint64()
	for range in.counted(s.Sessions) {
		in.take(16) // Its id and timeout.
		if s.Version >= withACLTable {
			for range in.counted(in.uint64()) {
				_, _ = in.text(), in.text() // A login's scheme and id.
			}
		}
	}
	if in.hasMore() {
		in.bytes(nil) // Raft's membership.
	}
	if in.hasMore() {
		in.fail(errors.New("there is more after its last part"))
	}
	return s.damage()
}

func (s *Snapshot) readNode(n *Node) {
	in := &s.in
	n.Path, n.Data = in.text(), in.bytes(n.Data)
	if s.Version < withACLTable {
		n.ACL = s.readACL()
	} else if id := s.readACLID(); id == 0 {
		n.ACL = acl.Open
	} else if list, ok := s.lists[id]; ok {
		n.ACL = list
	} else {
		in.fail(fmt.Errorf("%.200q has the ACL %d, which its table lacks", n.Path, id))
	}
	if s.Version < withoutNodeSize {
		in.flag() // Whether it is sequential.
	}
	n.Czxid, n.Mzxid, n.Ctime, n.Mtime = in.int64(), in.int64(), in.int64(), in.int64()
	n.Version, _, n.AVersion, n.Owner = in.int32(), in.int32(), in.int32(), in.int64()
	if s.Version < withoutNodeSize {
		in.int32() // The length of its data.
	}
	_, n.Pzxid = in.int32(), in.int64() // Keeper has been known to miscount the children.
	if s.Version >= withWideCounters {
		n.Sequence = in.int64()
	} else {
		n.Sequence = int64(in.int32())
	}
	if s.Version >= withNodeSize && s.Version < withoutNodeSize {
		in.uint64()
	}
	if n.TTLMs = 0; s.Version >= withTTL && in.flag() {
		if n.TTLMs = in.int64(); n.TTLMs <= 0 {
			in.fail(fmt.Errorf("%.200q has a time to live of %d ms", n.Path, n.TTLMs))
		}
	}
}

func (s *Snapshot) damage() error {
	if s.in.err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrDamaged, s.in.err)
}
