// Package wal reads and writes Apache ZooKeeper's transaction log. A [Writer]
// preallocates its files and commits records in groups.
//
//	file:    "ZKLG" | version i32 | dbid i64 | record... | zeros
//	record:  Adler-32 of payload i64 | length i32 | payload | 0x42
//	payload: session i64 | cxid i32 | zxid i64 | time i64 | type i32 | body
//
// Invariant: a record that a [Reader] returns is whole and has passed its
// checksum. Whether a bad one is a harmless torn tail depends on how far the
// log was synced, which only the caller knows.
//
// Invariant: [Writer.Commit] returns a batch only after syncing it, unless
// [Options.NoSync] is set. After a failure nothing is retried: the kernel may have
// dropped the pages, so a second sync that succeeds would prove nothing.
package wal

import (
	"encoding/binary"
	"io/fs"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/adler"
	"github.com/paddock-zk/paddock/internal/zk/datafile"
	"github.com/paddock-zk/paddock/internal/zk/jute"
)

const (
	magic         = "ZKLG"
	formatVersion = 2
	headerSize    = 16
	checksumSize  = 8
	prefixSize    = checksumSize + 4 // A record's checksum and length.
	endMark       = 0x42

	// The layout of a payload.
	zxidOffset     = 12
	timeOffset     = 20
	minPayloadSize = 32
)

// Record is one encoded transaction: the payload of a log record.
// Zxid and Time panic on one that is too short, which a [Reader] never returns:
// check any other with [Record.HasZxid].
type Record []byte

// Zxid returns the transaction's id.
func (r Record) Zxid() int64 { return int64(binary.BigEndian.Uint64(r[zxidOffset:])) }

// HasZxid reports whether r is long enough for a log to hold, and has this zxid.
func (r Record) HasZxid(zxid int64) bool { return len(r) >= minPayloadSize && r.Zxid() == zxid }

// Time returns when the transaction was proposed.
func (r Record) Time() time.Time {
	return time.UnixMilli(int64(binary.BigEndian.Uint64(r[timeOffset:])))
}

// AppendHeader appends the bytes that start a log.
func AppendHeader(b []byte) []byte {
	return jute.AppendInt64(jute.AppendInt32(append(b, magic...), formatVersion), int64(0))
}

// AppendRecord appends r with its checksum, length and end mark.
func AppendRecord(b []byte, r Record) []byte {
	b = jute.AppendInt64(b, uint64(adler.Checksum(r)))
	return append(jute.AppendBuffer(b, r), endMark)
}

// File is a log in a directory.
type File struct {
	Name      string
	FirstZxid int64
}

// Name returns the name of the log that starts with firstZxid.
func Name(firstZxid int64) string { return datafile.Name("log", firstZxid) }

// List returns the logs in dir, oldest first.
func List(dir fs.FS) ([]File, error) {
	found, err := datafile.List(dir, "log", "")
	files := make([]File, len(found))
	for i, f := range found {
		files[i] = File{f.Name, f.Zxid}
	}
	return files, err
}

// From returns the end of a listing that can hold zxid or anything later.
func From(files []File, zxid int64) []File {
	for len(files) > 1 && files[1].FirstZxid <= zxid {
		files = files[1:]
	}
	return files
}
