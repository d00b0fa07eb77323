package storage

import (
	"errors"
	"io/fs"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// The first release set data aside by renaming each version-2 to "version-2.<folder>".
// Its commit point was "pending.version-2.<folder>/paddock.json" in dataDir.
const (
	v1AsidePrefix   = versionDir + "."
	v1PendingPrefix = pendingPrefix + v1AsidePrefix
)

// v1Pending returns the folder in a set-aside that the first release left unfinished, or "".
func (d *Dir) v1Pending() (string, error) {
	return findSuffix(d.disk(d.cfg.Storage.DataDir), v1PendingPrefix)
}

// migrateSetAside moves the commit point of such a set-aside into version-2. What
// that release has renamed stays where it is.
func (d *Dir) migrateSetAside() error {
	folder, err := d.v1Pending()
	if err != nil || folder == "" {
		return err
	}
	root := d.disk(d.cfg.Storage.DataDir)
	pending := root.Path(v1PendingPrefix + folder)
	switch next, err := fs.ReadFile(d.disk(pending), stateName); {
	case err == nil:
		if err := vfs.WriteFile(d.Snapshots, pendingPrefix+folder, next); err != nil {
			return err
		}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	if err := d.disk.RemoveDir(pending); err != nil {
		return err
	}
	return root.Sync()
}
