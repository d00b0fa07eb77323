// Package datadir owns a server's directories: Apache's logs and snapshots, and
// beside them a few files of Paddock's, which Apache ignores.
//
// Invariant: [Dir.Load] returns every transaction that was ever synced here, or
// an error. It never serves a tree with a hole in its history.
package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/paddock-zk/paddock/internal/clock"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

const (
	versionDir     = "version-2"
	lockName       = "paddock.lock"
	initializeName = "initialize"
	damagedPrefix  = "damaged."
)

// Dir is a locked dataDir and dataLogDir. Only its [State] may be used concurrently.
type Dir struct {
	Snapshots, Logs vfs.Dir

	cfg     *config.Config
	log     *slog.Logger
	metrics *metrics.Disk
	locks   []*flock.Flock
	mark    mark

	stateMu sync.Mutex
	state   State
}

// Open locks the directories and reads Paddock's own files. openDir is [vfs.OS]
// outside tests.
func Open(cfg *config.Config, openDir func(path string) vfs.Dir, m *metrics.Registry, log *slog.Logger) (*Dir, error) {
	d := &Dir{
		Snapshots: openDir(filepath.Join(cfg.Storage.DataDir, versionDir)),
		Logs:      openDir(filepath.Join(cfg.Storage.LogDir, versionDir)),
		cfg:       cfg,
		log:       log,
		metrics:   &m.Disk,
	}
	if err := d.open(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dir) open() error {
	// It is version-2 that counts, as a mount point exists without its volume.
	for _, path := range []string{d.Snapshots.Path(""), d.Logs.Path("")} {
		if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) && !d.cfg.Storage.CreateDirs {
			return fmt.Errorf("%s is missing and datadir.autocreate is false: mount or create it", path)
		}
	}
	roots, err := d.makeDirs()
	if err != nil {
		return err
	}
	for _, root := range roots {
		if err := d.lock(root); err != nil {
			return err
		}
	}
	if len(roots) > 1 {
		if err := d.checkNotMixed(); err != nil {
			return err
		}
	}
	if err := d.readOwnFiles(); err != nil {
		return err
	}
	return errors.Join(removePartial(d.Snapshots), removePartial(d.Logs))
}

// makeDirs returns the distinct roots. Two paths may name one directory.
func (d *Dir) makeDirs() (roots []string, err error) {
	var seen []fs.FileInfo
	for _, root := range []string{d.cfg.Storage.DataDir, d.cfg.Storage.LogDir} {
		if err := vfs.MakeDirs(filepath.Join(root, versionDir)); err != nil {
			return nil, fmt.Errorf("%w: dataDir and dataLogDir must be directories that this user can write", err)
		}
		info, err := os.Stat(root)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(seen, func(other fs.FileInfo) bool { return os.SameFile(info, other) }) {
			roots, seen = append(roots, root), append(seen, info)
		}
	}
	return roots, nil
}

func (d *Dir) lock(root string) error {
	lock := flock.New(filepath.Join(root, lockName))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return fmt.Errorf("lock %s: %w", root, err)
	case !locked:
		return fmt.Errorf("%s is locked by another Paddock server: stop that one, or give this one its own directory", root)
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

func removePartial(dir vfs.Dir) error {
	entries, err := fs.ReadDir(dir, ".")
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), vfs.TempPrefix) {
			err = errors.Join(err, dir.Remove(entry.Name()))
		}
	}
	return err
}

// Close releases the locks.
func (d *Dir) Close() (err error) {
	for _, lock := range d.locks {
		err = errors.Join(err, lock.Close())
	}
	d.locks = nil
	return err
}

// MayStartEmpty reports whether the operator allows a new, empty history:
// by db.autocreate, or once by Apache's marker file.
func (d *Dir) MayStartEmpty() bool { return d.cfg.Storage.CreateDB || d.HasInitialize() }

// HasInitialize reports whether Apache's marker file is there.
func (d *Dir) HasInitialize() bool {
	_, err := os.Stat(d.InitializePath())
	return err == nil
}

// InitializePath returns where the marker of [Dir.MayStartEmpty] goes.
func (d *Dir) InitializePath() string { return filepath.Join(d.cfg.Storage.LogDir, initializeName) }

// SpendInitialize removes the marker, once the directory has a history.
func (d *Dir) SpendInitialize() error {
	if err := os.Remove(d.InitializePath()); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// SaveSnapshot writes v durably.
func (d *Dir) SaveSnapshot(v *tree.View) error {
	defer func(began time.Time) { d.metrics.SnapshotTime.Observe(time.Since(began)) }(time.Now())
	compression := snapshot.Compression(d.cfg.Storage.SnapCompression)
	return vfs.WriteAtomically(d.Snapshots, snapshot.Name(v.Zxid, compression), func(w io.Writer) error {
		return image.Write(w, compression, v, d.cfg.Tree.Digest)
	})
}

// Install makes v the base of this directory's history. It sets the floor there,
// since any logs from before it may not lead up to it.
func (d *Dir) Install(v *tree.View) error {
	// Without a mark, a crash below would look like a lost dataLogDir.
	if err := d.mark.save(d.Logs); err != nil {
		return err
	}
	if err := d.SaveSnapshot(v); err != nil {
		return err
	}
	if err := d.removeSnapshotsAfter(v.Zxid); err != nil {
		return err
	}
	if err := d.UpdateState(func(s *State) { s.Floor = v.Zxid }); err != nil {
		return err
	}
	return d.resetMark(v.Zxid)
}

// resetMark vouches for the logs as they now are, up to synced.
func (d *Dir) resetMark(synced int64) error {
	logs, err := wal.List(d.Logs)
	if err != nil {
		return err
	}
	d.mark = mark{synced: synced}
	if len(logs) > 0 {
		d.mark.log = logs[len(logs)-1].FirstZxid
	}
	return d.mark.save(d.Logs)
}

// SetAside empties the directories by renaming what they hold. It returns the
// new name of the snapshots' directory.
func (d *Dir) SetAside() (string, error) {
	roots, err := d.makeDirs()
	if err != nil {
		return "", err
	}
	aside := versionDir + ".superseded-" + clock.Now().UTC().Format("20060102T150405.000")
	for _, root := range roots {
		if err := os.Rename(filepath.Join(root, versionDir), filepath.Join(root, aside)); err != nil {
			return "", err
		}
	}
	if _, err := d.makeDirs(); err != nil {
		return "", err
	}
	return filepath.Join(roots[0], aside), d.readOwnFiles()
}
