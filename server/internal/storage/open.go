package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/datafile"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// This file readies the directories for [Open].

func (d *Dir) open() error {
	if err := d.checkMounted(); err != nil {
		return err
	}
	if err := d.makeDirs(); err != nil {
		return unwritable(err)
	}
	for _, dir := range d.versionDirs {
		if err := d.lock(filepath.Dir(dir.Path(""))); err != nil {
			return err
		}
	}
	if err := d.syncDirs(); err != nil {
		return unwritable(err)
	}
	if err := d.resumeSetAside(); err != nil {
		return err
	}
	if len(d.versionDirs) > 1 {
		if err := d.checkNotMixed(); err != nil {
			return err
		}
	}
	if err := d.readOwnFiles(); err != nil {
		return err
	}
	if d.stateLost != nil {
		return nil //nolint:nilerr // Load reports it, and promises that nothing has changed.
	}
	return errors.Join(removePartial(d.Snapshots), removePartial(d.Logs))
}

func unwritable(err error) error {
	return fmt.Errorf("%w: dataDir and dataLogDir must be directories that this user can write", err)
}

// checkMounted looks for version-2, since a mount point exists even when its volume is missing.
func (d *Dir) checkMounted() error {
	if d.cfg.Storage.CreateDirs {
		return nil
	}
	folder, err := d.v1Pending()
	for _, path := range []string{d.cfg.Storage.DataDir, d.cfg.Storage.LogDir} {
		root := d.disk(path)
		lacks := func(name string) bool {
			_, err := root.Stat(name)
			return errors.Is(err, fs.ErrNotExist)
		}
		if lacks(versionDir) && (folder == "" || lacks(v1AsidePrefix+folder)) {
			return fmt.Errorf("%s is missing and datadir.autocreate is false: mount or create it", root.Path(versionDir))
		}
	}
	return err
}

// makeDirs allows for two paths that name one directory.
func (d *Dir) makeDirs() error {
	if err := errors.Join(d.disk.MakeDirs(d.Snapshots.Path("")), d.disk.MakeDirs(d.Logs.Path(""))); err != nil {
		return err
	}
	snapshots, snapshotsErr := d.Snapshots.Stat(".")
	logs, logsErr := d.Logs.Stat(".")
	d.versionDirs = []vfs.Dir{d.Snapshots}
	if d.Snapshots.Path("") != d.Logs.Path("") && !os.SameFile(snapshots, logs) {
		d.versionDirs = append(d.versionDirs, d.Logs)
	}
	return errors.Join(snapshotsErr, logsErr)
}

// syncDirs makes durable the entries that a killed server may have left unsynced.
func (d *Dir) syncDirs() error {
	for _, dir := range d.versionDirs {
		if err := errors.Join(dir.Sync(), d.disk(filepath.Dir(dir.Path(""))).Sync()); err != nil {
			return err
		}
	}
	return nil
}

func (d *Dir) lock(root string) error {
	lock, err := datafile.Lock(d.disk, root)
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%s is locked by another Paddock server: stop that one, or give this one its own directory", root)
	}
	if err != nil {
		return unwritable(err)
	}
	d.locks = append(d.locks, lock)
	return nil
}

// checkNotMixed catches a dataLogDir that was set or swapped after the fact,
// which would otherwise hide the latest writes.
func (d *Dir) checkNotMixed() error {
	logs, logErr := wal.List(d.Snapshots)
	snapshots, snapshotErr := snapshot.List(d.Logs)
	switch {
	case len(logs) > 0:
		return fmt.Errorf("%s is a log outside dataLogDir: correct the two settings, or move the logs and %s to %s",
			d.Snapshots.Path(logs[0].Name), markName, d.Logs.Path(""))
	case len(snapshots) > 0:
		return fmt.Errorf("%s is a snapshot outside dataDir: correct the two settings, or move the snapshots and %s to %s",
			d.Logs.Path(snapshots[0].Name), stateName, d.Snapshots.Path(""))
	}
	return errors.Join(logErr, snapshotErr)
}

// readOwnFiles keeps an [ErrStateLost] for [Dir.Load], whose caller may be able to recover.
func (d *Dir) readOwnFiles() error {
	d.stateMu.Lock()
	defer d.stateMu.Unlock()
	d.stateLost = nil
	err := d.readStateAndMark()
	if errors.Is(err, ErrStateLost) {
		d.stateLost = err
		return nil
	}
	return err
}

func (d *Dir) readStateAndMark() (err error) {
	if d.state, err = d.readState(); err != nil {
		return err
	}
	d.mark, err = readMark(d.Logs)
	switch {
	case errors.Is(err, errBadMark):
		d.log.Warn("ignoring a damaged file; the logs will be read as strictly as Apache's", "file", d.Logs.Path(markName))
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return d.checkPair(err)
}

func removePartial(dir vfs.Dir) error {
	entries, err := fs.ReadDir(dir, ".")
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), vfs.TempPrefix) {
			err = errors.Join(err, dir.Remove(entry.Name()))
		}
	}
	return err
}
