package datadir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// ErrDamaged means that history which was synced here cannot be read back.
var ErrDamaged = errors.New("damaged data")

// ErrForgotten means that the directory cannot tell how far its history went, or
// what it has promised. No copy of the history can mend that.
var ErrForgotten = errors.New("damaged data directory")

// Load rebuilds the tree from the newest good snapshot and the logs. It returns
// nil if the directory has no history. On [ErrDamaged] and [ErrForgotten] it has changed nothing.
func (d *Dir) Load() (*image.Loader, error) {
	if d.forgotten != nil {
		return nil, d.forgotten
	}
	if d.cfg.Ensemble != nil {
		if _, err := d.readEpochs(); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	r, err := d.newReplay(&image.Loader{})
	switch {
	case err != nil:
		return nil, err
	case len(r.snapshots)+len(r.logs) > 0:
	case d.mark.synced == 0:
		return nil, nil
	default:
		return nil, r.damaged("there are no snapshots or logs, but %s says that they were synced up to %s "+
			"(if they were deleted on purpose, delete it too)", d.Logs.Path(markName), zxid.Hex(d.mark.synced))
	}
	if err := r.loadBase(); err != nil {
		return nil, err
	}
	based := time.Now()
	if err := r.run(); err != nil {
		return nil, err
	}
	d.metrics.SnapshotLoadTime.Observe(based.Sub(began))
	d.metrics.ReplayTime.Observe(time.Since(based))
	d.metrics.Replayed.Observe(r.loader.Records)
	d.metrics.LoadTime.Observe(time.Since(began))
	return r.loader, r.settle(r.isForeign())
}

// Repair is [Dir.Load] for a damaged directory. It starts from base, a tree of
// the same history from elsewhere, and needs only the records after that.
func (d *Dir) Repair(base *image.Loader) error {
	r, err := d.newReplay(base)
	if err != nil {
		return err
	}
	r.strict = true
	if err := r.run(); err != nil {
		return err
	}
	return r.settle(true)
}

func (d *Dir) newReplay(loader *image.Loader) (*replay, error) {
	snapshots, snapshotErr := snapshot.List(d.Snapshots)
	logs, logErr := wal.List(d.Logs)
	return &replay{dir: d, loader: loader, snapshots: snapshots, logs: logs}, errors.Join(snapshotErr, logErr)
}

// isForeign reports whether another kind of server wrote here last. Paddock
// moves the mark before it begins a log or a snapshot, and Apache never does.
// A rewrite of history that was cut short looks the same, and has the same cure.
func (r *replay) isForeign() bool {
	return r.dir.State().Version == 0 || len(r.snapshots) == 0 || r.dir.State().Floor > r.loader.Tree.Zxid() ||
		r.snapshots[len(r.snapshots)-1].Zxid > r.dir.mark.synced ||
		len(r.logs) > 0 && r.logs[len(r.logs)-1].FirstZxid > r.dir.mark.log
}

func (r *replay) loadBase() error {
	d := r.dir
	if len(r.snapshots) == 0 {
		if !d.cfg.Storage.TrustEmpty {
			return fmt.Errorf("%w: %s has no snapshot, though there are logs (if those start at the first "+
				"transaction, set snapshot.trust.empty=true)", ErrDamaged, d.Snapshots.Path(""))
		}
		r.loader.Tree, r.strict = tree.New(), true
		return nil
	}
	for _, file := range slices.Backward(r.snapshots) {
		err := r.loadSnapshot(file)
		if _, unreadable := errors.AsType[*fs.PathError](err); err == nil || unreadable {
			return err
		}
		r.badSnapshots = append(r.badSnapshots, file.Name)
		r.suspects = append(r.suspects, fmt.Sprintf("%s: %v", d.Snapshots.Path(file.Name), err))
	}
	return r.damaged("no snapshot can be read")
}

func (r *replay) loadSnapshot(file snapshot.File) error {
	f, err := r.dir.Snapshots.OpenFile(file.Name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	return r.loader.LoadSnapshot(f, file.Compression(), file.Zxid)
}

// settle leaves the directory as a clean stop would have. With rebase, it also
// makes the loaded tree the base of all that follows.
func (r *replay) settle(rebase bool) error {
	d := r.dir
	r.loader.Finish(d.log)
	if err := r.trimNewestLog(); err != nil {
		return err
	}
	if err := r.setAside(d.Snapshots, r.badSnapshots); err != nil {
		return err
	}
	if !rebase && len(r.badLogs) == 0 {
		return d.resetMark(r.loader.Tree.Zxid())
	}
	if err := d.Install(r.loader.Tree.Freeze()); err != nil {
		return err
	}
	d.log.Info("wrote a snapshot as the base of this directory's history", "zxid", zxid.Hex(r.loader.Tree.Zxid()))
	r.loader.Records, r.loader.Bytes = 0, 0
	return r.setAside(d.Logs, r.badLogs) // Only now are their later records safe.
}

// trimNewestLog cuts a torn tail. It also syncs what replay read, which a
// killed server may have left in the page cache alone.
func (r *replay) trimNewestLog() error {
	if len(r.logs) == 0 {
		return nil
	}
	name := r.logs[len(r.logs)-1].Name
	if slices.Contains(r.badLogs, name) {
		return nil
	}
	if r.torn != nil {
		r.dir.log.Warn("cut an unfinished write off the log", "file", r.dir.Logs.Path(name), "reason", r.torn)
	}
	if r.goodEnd == 0 {
		return vfs.RemoveDurably(r.dir.Logs, name)
	}
	f, err := r.dir.Logs.OpenFile(name, os.O_RDWR)
	if err != nil {
		return err
	}
	if r.logs[len(r.logs)-1].FirstZxid == r.dir.mark.log {
		// After a failed sync, Linux keeps pages that no later sync stores, until they are written again.
		_, err = io.Copy(io.NewOffsetWriter(f, r.syncedEnd), io.NewSectionReader(f, r.syncedEnd, r.goodEnd-r.syncedEnd))
	}
	return errors.Join(err, f.Truncate(r.goodEnd), f.Sync(), f.Close())
}

func (r *replay) setAside(dir vfs.Dir, names []string) error {
	for _, name := range names {
		if err := vfs.RenameDurably(dir, name, damagedPrefix+name); err != nil {
			return err
		}
		r.dir.log.Warn("set a damaged file aside; the history is whole without it",
			"file", dir.Path(damagedPrefix+name), "damage", strings.Join(r.suspects, "; "))
	}
	return nil
}
