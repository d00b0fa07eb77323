package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/datafile"
)

// A set-aside moves the files of each version-2 into a new folder inside it, and
// so never leaves their volume. It first writes the next paddock.json under the
// name "pending.<folder>". That is its commit point: from then on, any start finishes it.
const pendingPrefix = "pending."

// setAside empties the directories by moving what they hold, and leaves them the
// state next. A crash leaves all of that done or none. It returns the path of the
// folder that now holds the snapshots.
func (d *Dir) setAside(cause string, next State) (string, error) {
	folder := fmt.Sprintf("%s-%s", cause, clock.Now().UTC().Format("20060102T150405.000"))
	if err := next.save(d.Snapshots, pendingPrefix+folder); err != nil {
		return "", err
	}
	if err := d.finishSetAside(folder); err != nil {
		return "", err
	}
	return d.Snapshots.Path(folder), d.readOwnFiles()
}

// resumeSetAside finishes a set-aside that was cut short, if there is one.
func (d *Dir) resumeSetAside() error {
	if err := d.migrateSetAside(); err != nil {
		return err
	}
	folder, err := findSuffix(d.Snapshots, pendingPrefix)
	if err != nil || folder == "" {
		return err
	}
	d.log.Warn("going on with setting this disk's data aside", "to", d.Snapshots.Path(folder))
	return d.finishSetAside(folder)
}

// finishSetAside may be repeated.
func (d *Dir) finishSetAside(folder string) error {
	for _, dir := range d.versionDirs {
		if err := d.moveData(dir, folder); err != nil {
			return fmt.Errorf("%w: correct that, and start again to finish setting the data aside", err)
		}
	}
	return vfs.RenameDurably(d.Snapshots, pendingPrefix+folder, stateName)
}

func (d *Dir) moveData(dir vfs.Dir, folder string) error {
	names, err := datafile.Data(dir)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return name == pendingPrefix+folder })
	if err := d.disk.MakeDirs(dir.Path(folder)); err != nil {
		return err
	}
	// Snapshots go before logs. If Apache starts here halfway, it then refuses, and serves no stale tree.
	for _, name := range slices.Backward(names) {
		if err := dir.Rename(name, path.Join(folder, name)); err != nil {
			return err
		}
	}
	if err := d.disk(dir.Path(folder)).Sync(); err != nil {
		return err
	}
	return dir.Sync()
}

// findSuffix returns the rest of the first name in dir that starts with prefix, or "".
func findSuffix(dir vfs.Dir, prefix string) (string, error) {
	entries, err := fs.ReadDir(dir, ".")
	for _, entry := range entries {
		if suffix, found := strings.CutPrefix(entry.Name(), prefix); found {
			return suffix, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return "", err
}
