package datadir

import (
	"errors"
	"io/fs"
	"path/filepath"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// initializeName is Apache's marker file, by which an operator allows an empty start.
const initializeName = "initialize"

// MayStartEmpty reports whether the operator allows a new, empty history:
// by db.autocreate, or once by Apache's marker file.
func (d *Dir) MayStartEmpty() bool { return d.cfg.Storage.CreateDB || d.HasInitialize() }

// HasInitialize reports whether Apache's marker file is there.
func (d *Dir) HasInitialize() bool {
	_, err := d.disk(d.cfg.Storage.LogDir).Stat(initializeName)
	return err == nil
}

// InitializePath returns where the marker of [Dir.MayStartEmpty] goes.
func (d *Dir) InitializePath() string { return filepath.Join(d.cfg.Storage.LogDir, initializeName) }

// SpendInitialize removes the marker, once the directory has a history.
func (d *Dir) SpendInitialize() error {
	if err := vfs.RemoveDurably(d.disk(d.cfg.Storage.LogDir), initializeName); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
