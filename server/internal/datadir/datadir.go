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
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/datafile"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

const (
	versionDir     = datafile.VersionDir
	lockName       = datafile.LockName
	initializeName = "initialize"
	damagedPrefix  = "damaged."
)

// Dir is a locked dataDir and dataLogDir. Only its [State] may be used concurrently.
type Dir struct {
	Snapshots, Logs vfs.Dir

	cfg     *config.Config
	log     *slog.Logger
	metrics *metrics.Disk
	disk    vfs.Disk
	use     *logUse
	roots   []vfs.Dir // dataDir, and then dataLogDir if that is another.
	locks   []io.Closer
	mark    mark
	// forgotten is an [ErrForgotten] that is found as the directory opens, for [Dir.Load] to return.
	forgotten error

	stateMu sync.Mutex
	state   State
}

// Open locks the directories and reads Paddock's own files.
func Open(cfg *config.Config, disk vfs.Disk, m *metrics.Registry, log *slog.Logger) (*Dir, error) {
	d := &Dir{
		Snapshots: disk(filepath.Join(cfg.Storage.DataDir, versionDir)),
		Logs:      disk(filepath.Join(cfg.Storage.LogDir, versionDir)),
		cfg:       cfg,
		disk:      disk,
		use:       &logUse{origin: time.Now()},
		log:       log,
		metrics:   &m.Disk,
	}
	if err := d.open(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dir) open() error {
	if err := d.checkMounted(); err != nil {
		return err
	}
	if err := d.findRoots(); err != nil {
		return unwritable(err)
	}
	for _, root := range d.roots {
		if err := d.lock(root); err != nil {
			return err
		}
	}
	if err := d.resumeSetAside(); err != nil {
		return err
	}
	if err := d.makeDirs(); err != nil {
		return unwritable(err)
	}
	if len(d.roots) > 1 {
		if err := d.checkNotMixed(); err != nil {
			return err
		}
	}
	if err := d.readOwnFiles(); err != nil || d.forgotten != nil {
		return err
	}
	return errors.Join(removePartial(d.Snapshots), removePartial(d.Logs))
}

func unwritable(err error) error {
	return fmt.Errorf("%w: dataDir and dataLogDir must be directories that this user can write", err)
}

// checkMounted goes by version-2, as a mount point exists without its volume.
func (d *Dir) checkMounted() error {
	if d.cfg.Storage.CreateDirs {
		return nil
	}
	aside, err := d.pendingSetAside()
	for _, path := range []string{d.cfg.Storage.DataDir, d.cfg.Storage.LogDir} {
		root := d.disk(path)
		lacks := func(name string) bool {
			_, err := root.Stat(name)
			return errors.Is(err, fs.ErrNotExist)
		}
		if lacks(versionDir) && (aside == "" || lacks(aside)) {
			return fmt.Errorf("%s is missing and datadir.autocreate is false: mount or create it", root.Path(versionDir))
		}
	}
	return err
}

// findRoots allows for two paths that name one directory.
func (d *Dir) findRoots() error {
	data, logs := d.disk(d.cfg.Storage.DataDir), d.disk(d.cfg.Storage.LogDir)
	if err := errors.Join(d.disk.MakeDirs(data.Path("")), d.disk.MakeDirs(logs.Path(""))); err != nil {
		return err
	}
	dataInfo, dataErr := data.Stat(".")
	logsInfo, logsErr := logs.Stat(".")
	if d.roots = []vfs.Dir{data}; data.Path("") != logs.Path("") && !os.SameFile(dataInfo, logsInfo) {
		d.roots = append(d.roots, logs)
	}
	return errors.Join(dataErr, logsErr)
}

// makeDirs also syncs those that exist: a killed server may have left names in the page cache alone.
func (d *Dir) makeDirs() error {
	err := errors.Join(d.disk.MakeDirs(d.Snapshots.Path("")), d.disk.MakeDirs(d.Logs.Path("")))
	for _, dir := range append([]vfs.Dir{d.Snapshots, d.Logs}, d.roots...) {
		if err == nil {
			err = dir.Sync()
		}
	}
	return err
}

func (d *Dir) lock(root vfs.Dir) error {
	lock, err := root.Lock(lockName)
	if errors.Is(err, vfs.ErrLocked) {
		return fmt.Errorf("%s is locked by another Paddock server: stop that one, or give this one its own directory", root.Path(""))
	} else if err != nil {
		return fmt.Errorf("lock %s: %w", root.Path(""), err)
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

// Disk returns what the directories are on, and with them the server's other files.
func (d *Dir) Disk() vfs.Disk { return d.disk }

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

// SaveSnapshot writes v durably.
func (d *Dir) SaveSnapshot(v *tree.View) error {
	defer func(began time.Time) { d.metrics.SnapshotTime.Observe(time.Since(began)) }(time.Now())
	compression := snapshot.Compression(d.cfg.Storage.SnapCompression)
	return vfs.WriteAtomically(d.Snapshots, snapshot.Name(v.Zxid, compression), func(w io.Writer) error {
		return image.Write(&pacedWriter{Writer: w, log: d.use}, compression, v, d.cfg.Tree.Digest)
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
	if err := d.UpdateState(func(s *State) { s.Floor, s.Pair = v.Zxid, d.mark.pair }); err != nil {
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
	d.mark = mark{synced: synced, pair: d.mark.pair}
	if len(logs) > 0 {
		d.mark.log = logs[len(logs)-1].FirstZxid
	}
	if err := d.mark.save(d.Logs); err != nil {
		return err
	}
	return d.UpdateState(func(s *State) { s.Pair = d.mark.pair })
}
