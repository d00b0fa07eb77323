package datadir

import (
	"errors"
	"io/fs"

	"github.com/paddock-zk/paddock/snapshot"
)

// OpenSnapshot is a snapshot's file, which can be read even if it is purged meanwhile.
type OpenSnapshot struct {
	fs.File
	Zxid, Size int64
}

// OpenSnapshot opens the file that [Dir.SaveSnapshot] wrote for a zxid.
func (d *Dir) OpenSnapshot(zxid int64) (OpenSnapshot, error) {
	file, err := d.Snapshots.Open(snapshot.Name(zxid, snapshot.Compression(d.cfg.Storage.SnapCompression)))
	if err != nil {
		return OpenSnapshot{}, err
	}
	info, err := file.Stat()
	if err != nil {
		return OpenSnapshot{}, errors.Join(err, file.Close())
	}
	return OpenSnapshot{file, zxid, info.Size()}, nil
}
