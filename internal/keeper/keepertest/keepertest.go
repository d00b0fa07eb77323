// Package keepertest writes the files of ClickHouse Keeper, for tests. It shares no code with their reader.
package keepertest

import (
	"bytes"
	"encoding/binary"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dchest/siphash"
	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/chblock"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Node is a znode with all that Keeper stores of it.
type Node struct {
	Path, Data string
	ACL        uint64 // 0 is open, and the others count from 1 in [Snapshot.ACLs].

	Czxid, Mzxid, Pzxid, Ctime, Mtime     int64
	Version, CVersion, AVersion, Children int32
	Owner, Sequence, TTLMs                int64
}

// Snapshot is what a file is to hold.
type Snapshot struct {
	Version  byte
	Index    uint64
	Zxid     int64
	ACLs     [][]acl.Entry
	Nodes    []Node
	Sessions int
	// IsBare leaves out the parts that are optional: the digest and the membership.
	IsBare bool
}

// Plain returns s before compression.
func (s Snapshot) Plain() []byte {
	var plain bytes.Buffer
	_ = s.Write(&plain, len(s.Nodes), slices.Values(s.Nodes)) // A buffer does not fail.
	return plain.Bytes()
}

// Write is [Snapshot.Plain] for more nodes than a test would hold.
func (s Snapshot) Write(w io.Writer, count int, nodes iter.Seq[Node]) error {
	const membership = "raft's members"
	b := fields{s.Version}.text(string(fields{2}.u64(s.Index).u64(3).u64(0)) + membership)
	if s.Version >= 5 && s.IsBare {
		b = append(b.i64(s.Zxid), 0)
	} else if s.Version >= 5 {
		b = append(b.i64(s.Zxid), 4).u64(0xd16e57)
	}
	if b = b.i64(int64(s.Sessions) + 1); s.Version >= 1 {
		b = b.count(len(s.ACLs))
		for i, list := range s.ACLs {
			b = s.appendACLID(b, uint64(i+1)).acl(list)
		}
	}
	b = b.count(count)
	for n := range nodes {
		if b = s.appendNode(b, &n); len(b) >= chblock.UsualSize {
			if _, err := w.Write(b); err != nil {
				return err
			}
			b = b[:0]
		}
	}
	b = b.count(s.Sessions)
	for i := range s.Sessions {
		if b = b.i64(int64(i + 1)).i64(30_000); s.Version >= 1 {
			b = b.count(1).text("digest").text("ann:hash")
		}
	}
	if !s.IsBare {
		b = b.text(membership)
	}
	_, err := w.Write(b)
	return err
}

func (s Snapshot) appendACLID(b fields, id uint64) fields {
	if s.Version >= 7 {
		return b.i32(int32(id))
	}
	return b.u64(id)
}

func (s Snapshot) appendNode(b fields, n *Node) fields {
	switch b = b.text(n.Path).text(n.Data); {
	case s.Version > 0:
		b = s.appendACLID(b, n.ACL)
	case n.ACL > 0:
		b = b.acl(s.ACLs[n.ACL-1])
	default:
		b = b.acl(nil)
	}
	if s.Version < 6 {
		b = append(b, 0)
	}
	b = b.i64(n.Czxid).i64(n.Mzxid).i64(n.Ctime).i64(n.Mtime).i32(n.Version).i32(n.CVersion).i32(n.AVersion).i64(n.Owner)
	if s.Version < 6 {
		b = b.i32(int32(len(n.Data)))
	}
	if b = b.i32(n.Children).i64(n.Pzxid); s.Version >= 7 {
		b = b.i64(n.Sequence)
	} else {
		b = b.i32(int32(n.Sequence))
	}
	switch {
	case s.Version == 4 || s.Version == 5:
		return b.count(144 + len(n.Data))
	case s.Version >= 8 && n.TTLMs != 0:
		return append(b, 1).i64(n.TTLMs)
	case s.Version >= 8:
		return append(b, 0)
	}
	return b
}

type fields []byte

func (b fields) u64(v uint64) fields  { return binary.LittleEndian.AppendUint64(b, v) }
func (b fields) i64(v int64) fields   { return b.u64(uint64(v)) }
func (b fields) i32(v int32) fields   { return binary.LittleEndian.AppendUint32(b, uint32(v)) }
func (b fields) count(n int) fields   { return b.u64(uint64(n)) }
func (b fields) text(s string) fields { return append(binary.AppendUvarint(b, uint64(len(s))), s...) }

func (b fields) acl(list []acl.Entry) fields {
	b = b.count(len(list))
	for _, entry := range list {
		b = b.i32(entry.Perms).text(entry.Scheme).text(entry.ID)
	}
	return b
}

var encoder, _ = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1)) // Its options are valid.

// Zstd compresses a file as Keeper does by default.
func Zstd(plain []byte) []byte { return encoder.EncodeAll(plain, nil) }

// LZ4 compresses a snapshot as Keeper does otherwise.
func LZ4(plain []byte) []byte {
	var blocks bytes.Buffer
	_, _ = chblock.NewWriter(&blocks, chblock.UsualSize).Write(plain) // A buffer does not fail.
	return blocks.Bytes()
}

// Opcodes for [Changelog] that ZooKeeper lacks.
const (
	OpenSession proto.Op = 997
	// RaftConfig stands for an entry that is no request.
	RaftConfig proto.Op = -1000
)

// Changelog returns a record for each opcode, with indexes from first on.
func Changelog(first uint64, ops ...proto.Op) (log []byte) {
	for i, op := range ops {
		kind, entry := int32(1), fields{}.i64(7)
		for _, v := range []uint32{8, 1, uint32(op)} {
			entry = binary.BigEndian.AppendUint32(entry, v)
		}
		if op == RaftConfig {
			kind = 2
		}
		entry = entry.i64(1_700_000_000_000)
		record := append(fields{2}.u64(first+uint64(i)).u64(3).i32(kind).count(len(entry)), entry...)
		log = append(fields(log).u64(siphash.Hash(0, 0, record)), record...)
	}
	return log
}

// Files is the contents of a folder, by their paths below it.
type Files map[string][]byte

// WriteIn writes the files below dir, and returns that.
func (f Files) WriteIn(t testing.TB, dir string) string {
	t.Helper()
	for name, data := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
