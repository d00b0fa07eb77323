package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/paddock-zk/paddock/internal/clock"
	"github.com/paddock-zk/paddock/internal/vfs"
)

// No rename spans two directories, so a set-aside first builds the next version-2
// in dataDir, as "pending.<the old one's new name>". The paddock.json in there is
// its commit point: from then on, any start finishes the job.
const pendingPrefix = "pending."

// Cause says in a directory's new name why it was set aside.
type Cause string

const (
	Superseded Cause = "superseded" // A later timeline has replaced the history.
	Damaged    Cause = "damaged"    // A part of it cannot be read.
)

// SetAside empties the directories by renaming what they hold, and leaves them
// the state next. A crash leaves all of that done or none. It returns the new name
// of the snapshots' directory.
func (d *Dir) SetAside(cause Cause, next State) (string, error) {
	aside := fmt.Sprintf("%s.%s-%s", versionDir, cause, clock.Now().UTC().Format("20060102T150405.000"))
	pending := d.roots[0].Path(pendingPrefix + aside)
	if err := d.disk.MakeDirs(pending); err != nil {
		return "", err
	}
	if err := next.save(d.disk(pending), stateName); err != nil {
		return "", err
	}
	if err := d.finishSetAside(aside); err != nil {
		return "", err
	}
	return d.roots[0].Path(aside), d.readOwnFiles()
}

// pendingSetAside returns the name in a set-aside that was cut short, or "".
func (d *Dir) pendingSetAside() (string, error) {
	entries, err := fs.ReadDir(d.disk(d.cfg.Storage.DataDir), ".")
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), pendingPrefix+versionDir+".") {
			return strings.TrimPrefix(entry.Name(), pendingPrefix), nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return "", err
}

func (d *Dir) resumeSetAside() error {
	aside, err := d.pendingSetAside()
	if err != nil || aside == "" {
		return err
	}
	pending := d.roots[0].Path(pendingPrefix + aside)
	if _, err := d.disk(pending).Stat(stateName); errors.Is(err, fs.ErrNotExist) {
		return d.disk.RemoveDir(pending)
	}
	// A killed server may have left the commit point in the page cache alone.
	if err := errors.Join(d.disk(pending).Sync(), d.roots[0].Sync()); err != nil {
		return err
	}
	d.log.Warn("going on with setting this disk's data aside", "to", d.roots[0].Path(aside))
	return d.finishSetAside(aside)
}

// finishSetAside may be repeated.
func (d *Dir) finishSetAside(aside string) error {
	for _, root := range d.roots {
		if _, err := root.Stat(aside); errors.Is(err, fs.ErrNotExist) {
			if err := root.Rename(versionDir, aside); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return fmt.Errorf("%w: move it by hand, or to keep it in use, delete %s", err, d.roots[0].Path(pendingPrefix+aside))
			}
		} else if err != nil {
			return err
		}
		if err := root.Sync(); err != nil {
			return err
		}
	}
	for _, logRoot := range d.roots[1:] {
		if err := errors.Join(d.disk.MakeDirs(d.Logs.Path("")), logRoot.Sync()); err != nil {
			return err
		}
	}
	return vfs.RenameDurably(d.roots[0], pendingPrefix+aside, versionDir)
}
