package storage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// Load rebuilds the tree from the newest good snapshot and the logs. It returns
// nil if the directory has no history. On [ErrDamaged] and [ErrStateLost] it has changed nothing.
func (d *Dir) Load() (*tree.Loader, error) { return d.load(false) }

// LoadToFork is [Dir.Load] for a caller that will [Dir.Replace] the history with a fork of the
// tree, or leave it alone. Only then may a member trust a fuzzy snapshot: without
// a fork, it would differ from the other members at the same zxid.
func (d *Dir) LoadToFork() (*tree.Loader, error) { return d.load(true) }

func (d *Dir) load(toFork bool) (*tree.Loader, error) {
	if d.stateLost != nil {
		return nil, d.stateLost
	}
	if d.cfg.Ensemble != nil {
		if _, err := d.readEpochs(); err != nil {
			return nil, err
		}
	}
	began := time.Now()
	r, err := d.newReplay(&tree.Loader{})
	if err != nil {
		return nil, err
	}
	if len(r.snapshots) == 0 && len(r.logs) == 0 {
		if d.mark.synced == 0 {
			return nil, nil
		}
		return nil, r.damaged("there are no snapshots or logs, but %s says that they were synced up to %s "+
			"(if they were deleted on purpose, delete it too)", d.Logs.Path(markName), zxid.Hex(d.mark.synced))
	}
	if err := r.loadBase(); err != nil {
		return nil, err
	}
	based := time.Now()
	d.fuzzyUntil = r.loader.FuzzyUntil()
	if err := r.run(); err != nil {
		return nil, err
	}
	fuzzy := r.loader.CheckWhole()
	trusted := d.cfg.Storage.TrustFuzzy && (d.cfg.Ensemble == nil || toFork)
	if fuzzy != nil && !trusted {
		return nil, r.damaged("%s: %v (%s)", d.Snapshots.Path(r.base), fuzzy, d.howToTrustFuzzy())
	}
	if fuzzy != nil && toFork {
		// Leave the history as it is until the fork. That writes paddock.json first, which without a mark would look like lost logs.
		return r.loader, errors.Join(r.loader.Finish(true, d.log), d.mark.save(d.Logs))
	}
	d.metrics.SnapshotLoadTime.Observe(based.Sub(began))
	d.metrics.ReplayTime.Observe(time.Since(based))
	d.metrics.Replayed.Observe(r.loader.Records)
	d.metrics.LoadTime.Observe(time.Since(began))
	return r.loader, r.finish(fuzzy != nil || r.hasForeignFiles())
}

func (d *Dir) howToTrustFuzzy() string {
	if d.cfg.Ensemble == nil {
		return "if that log is lost, set snapshot.trust.fuzzy=true to serve the snapshot as it is"
	}
	return "if no server has that log, run 'paddock recover --config FILE -Dsnapshot.trust.fuzzy=true' on these files to serve the snapshot as it is"
}

// Repair is [Dir.Load] for a damaged directory. It starts from base, a tree of
// the same history from elsewhere, and needs only the records after that.
func (d *Dir) Repair(base *tree.Loader) error {
	r, err := d.newReplay(base)
	if err != nil {
		return err
	}
	r.strict = true
	if err := r.run(); err != nil {
		return err
	}
	if reached := base.Tree.Zxid(); reached < d.fuzzyUntil {
		return r.damaged("the logs end at %s, but a snapshot shows transactions up to %s", zxid.Hex(reached), zxid.Hex(d.fuzzyUntil))
	}
	return r.finish(true)
}

func (d *Dir) newReplay(loader *tree.Loader) (*replay, error) {
	snapshots, snapshotErr := snapshot.List(d.Snapshots)
	logs, logErr := wal.List(d.Logs)
	return &replay{dir: d, loader: loader, snapshots: snapshots, logs: logs}, errors.Join(snapshotErr, logErr)
}

// hasForeignFiles reports whether another kind of server wrote here last. Paddock
// moves the mark before it begins a log or a snapshot, and Apache never does.
// A rewrite of history that was cut short looks the same, and is handled in the same way.
func (r *replay) hasForeignFiles() bool {
	state, mark := r.dir.State(), r.dir.mark
	if state.Version == 0 || len(r.snapshots) == 0 || state.Floor > r.loader.Tree.Zxid() {
		return true
	}
	hasNewerSnapshot := r.snapshots[len(r.snapshots)-1].Zxid > mark.synced
	hasNewerLog := len(r.logs) > 0 && r.logs[len(r.logs)-1].FirstZxid > mark.log
	return hasNewerSnapshot || hasNewerLog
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
		r.damage = append(r.damage, fmt.Sprintf("%s: %v", d.Snapshots.Path(file.Name), err))
	}
	return r.damaged("no snapshot can be read")
}

func (r *replay) loadSnapshot(file snapshot.File) error {
	f, err := r.dir.Snapshots.OpenFile(file.Name, os.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	r.base = file.Name
	return r.loader.LoadSnapshot(f, file.Compression(), file.Zxid)
}
