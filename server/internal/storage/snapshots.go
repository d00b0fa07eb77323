package storage

import (
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/snapshot"
)

// saveSnapshot writes v durably.
func (d *Dir) saveSnapshot(v *tree.View) error {
	began := time.Now()
	defer func() { d.metrics.SnapshotTime.Observe(time.Since(began)) }()
	return vfs.WriteAtomically(d.Snapshots, snapshot.Name(v.Zxid, d.compression()), func(w io.Writer) error {
		return tree.WriteSnapshot(&pacedWriter{Writer: w, log: d.activity}, d.compression(), v, d.cfg.Tree.Digest)
	})
}

// OpenSnapshot is a snapshot's file, which can be read even if it is purged meanwhile.
type OpenSnapshot struct {
	fs.File
	Zxid, Size int64
}

// openSnapshot opens the file that [Dir.saveSnapshot] wrote for a zxid.
func (d *Dir) openSnapshot(zxid int64) (OpenSnapshot, error) {
	file, err := d.Snapshots.Open(snapshot.Name(zxid, d.compression()))
	if err != nil {
		return OpenSnapshot{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return OpenSnapshot{}, errors.Join(err, file.Close())
	}
	return OpenSnapshot{file, zxid, info.Size()}, nil
}

func (d *Dir) compression() snapshot.Compression {
	return snapshot.Compression(d.cfg.Storage.SnapCompression)
}
