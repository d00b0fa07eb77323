package storage

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/jute"
)

const (
	markName    = "paddock.synced"
	markMagic   = "PDSY"
	markVersion = 1
)

var errBadMark = errors.New("the sync mark is damaged")

// syncMark records how far the log is synced, which tells a torn tail from damage.
// It may lag, but it never leads.
//
//	"PDSY" | version i32 | log i64 | synced i64 | pair i64, optional | CRC-32 of all that i32
type syncMark struct {
	log    int64 // The first zxid of the newest log that Paddock has begun.
	synced int64
	pair   int64 // As in [State], or 0.
}

func (m syncMark) append(b []byte) []byte {
	b = jute.AppendInt32(append(b, markMagic...), markVersion)
	b = jute.AppendInt64(jute.AppendInt64(b, m.log), m.synced)
	b = jute.AppendInt64(b, m.pair)
	return jute.AppendInt32(b, int32(crc32.ChecksumIEEE(b)))
}

func (m syncMark) save(dir vfs.Dir) error { return vfs.WriteFile(dir, markName, m.append(nil)) }

func readMark(dir vfs.Dir) (syncMark, error) {
	const checksumSize = 4
	b, err := fs.ReadFile(dir, markName)
	if err != nil {
		return syncMark{}, err
	}
	end := len(b) - checksumSize
	if end < len(markMagic) || jute.NewReader(b[end:]).Int32() != int32(crc32.ChecksumIEEE(b[:end])) {
		return syncMark{}, fmt.Errorf("%w: %s has a bad checksum between byte 0 and byte %d", errBadMark, dir.Path(markName), len(b))
	}
	r := jute.NewReader(b[len(markMagic):end])
	if version := r.Int32(); version > markVersion {
		return syncMark{}, tooNew(dir.Path(markName), int(version))
	}
	m := syncMark{log: r.Int64(), synced: r.Int64()}
	if len(r.Rest()) > 0 {
		m.pair = r.Int64()
	}
	return m, r.Err()
}
