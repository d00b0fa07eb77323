package storage

import (
	"path/filepath"
	"slices"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/datafile"
)

// MayStartEmpty reports whether the operator allows a new, empty history:
// by db.autocreate, or once by Apache's marker file.
func (d *Dir) MayStartEmpty() bool { return d.cfg.Storage.CreateDB || d.HasInitialize() }

// HasInitialize reports whether Apache's marker file is there.
func (d *Dir) HasInitialize() bool { return len(d.initializeDirs()) > 0 }

// initializeDirs returns the directories that hold the marker. Apache's place is
// dataLogDir, but an operator can reach only version-2 if the volume is mounted there.
func (d *Dir) initializeDirs() []vfs.Dir {
	return slices.DeleteFunc([]vfs.Dir{d.disk(d.cfg.Storage.LogDir), d.Logs}, func(dir vfs.Dir) bool {
		_, err := dir.Stat(datafile.InitializeName)
		return err != nil
	})
}

// InitializePath returns where the marker of [Dir.MayStartEmpty] goes.
func (d *Dir) InitializePath() string {
	return filepath.Join(d.cfg.Storage.LogDir, datafile.InitializeName)
}

// RemoveInitialize removes the marker, once the directory has a history.
func (d *Dir) RemoveInitialize() error {
	for _, dir := range d.initializeDirs() {
		if err := vfs.RemoveDurably(dir, datafile.InitializeName); err != nil {
			return err
		}
	}
	return nil
}
