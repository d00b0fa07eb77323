// Package snapshot reads and writes Apache ZooKeeper's snapshots, as streams.
//
//	"ZKSN" | version i32 | dbid i64 | sessions | ACL table | nodes | "/" | seal
//	zxid i64 | digest version i32 | digest i64 | seal        (optional, 3.6+)
//	zxid i64 | seal                                          (optional, 3.9+)
//
// A seal is the Adler-32 of all that precedes it, then the string "/".
//
// Invariant: [Read] returns nil only if every seal holds. The nodes that it has
// passed on may be damaged, so callers must not serve them before it returns.
package snapshot

import (
	"errors"
	"io"
	"io/fs"

	"github.com/paddock-zk/paddock/internal/zk/datafile"
)

const (
	magic         = "ZKSN"
	formatVersion = 2
	digestVersion = 2
	endOfNodes    = "/"

	bufferSize = 128 << 10
)

// OpenACL is the id of the ACL that lets anyone do anything. It has no entry
// in the table.
const OpenACL = -1

// Header is what precedes the nodes.
type Header struct {
	// Sessions maps each open session to its timeout in milliseconds.
	Sessions map[int64]int32
	// ACLs maps the ids that nodes use to lists.
	ACLs map[int64][]ACL
	// Verifiers holds what checks the password of each session that has a random one.
	Verifiers map[int64]string
}

// ACL is one entry of an access control list.
type ACL struct {
	Perms  int32
	Scheme string
	ID     string
}

// Node is a znode. Parents come before their children.
type Node struct {
	Path string // The root's is empty.
	Data []byte // Nil is null, which differs from empty.
	ACL  int64  // A snapshot written under load can name an id that its table lacks.
	Stat Stat
}

// Stat is a znode's metadata as it is stored.
type Stat struct {
	Czxid, Mzxid, Ctime, Mtime int64
	Version                    int32
	CVersion                   int32 // Counts creates only, unlike what clients see.
	AVersion                   int32
	Owner                      int64 // A session, or the mark of a container or TTL node.
	Pzxid                      int64
}

// Trailer is what follows the nodes.
type Trailer struct {
	// Zxid is the last transaction that the nodes can reflect, or 0 if the
	// file does not say. It is above the zxid in the file's name if writes went
	// on meanwhile, as they do in Apache.
	Zxid int64
	// Digest is the tree's digest at Zxid.
	Digest    uint64
	HasDigest bool
}

// File is a snapshot in a directory.
type File struct {
	Name string
	Zxid int64
}

// Name returns the name of the snapshot that holds everything up to zxid.
func Name(zxid int64, c Compression) string { return datafile.Name("snapshot", zxid) + c.suffix() }

// List returns the snapshots in dir, oldest first.
func List(dir fs.FS) ([]File, error) {
	found, err := datafile.List(dir, "snapshot", Plain.suffix(), Gzip.suffix(), Snappy.suffix())
	files := make([]File, len(found))
	for i, f := range found {
		files[i] = File(f)
	}
	return files, err
}

// LooksFinished is a quick test for a snapshot that Apache left torn, as it
// writes straight to the final name. Only a plain file can fail it.
func (f File) LooksFinished(dir fs.FS) (bool, error) {
	const ending = "\x00\x00\x00\x01" + endOfNodes
	if f.Compression() != Plain {
		return true, nil
	}
	opened, err := dir.Open(f.Name)
	if err != nil {
		return false, err
	}
	defer opened.Close()
	info, err := opened.Stat()
	if err != nil || info.Size() < int64(len(ending)) {
		return false, err
	}
	file, ok := opened.(io.ReaderAt)
	if !ok {
		return false, errors.ErrUnsupported
	}
	last := make([]byte, len(ending))
	if n, err := file.ReadAt(last, info.Size()-int64(len(last))); n < len(last) {
		return false, err
	}
	return string(last) == ending, nil
}
