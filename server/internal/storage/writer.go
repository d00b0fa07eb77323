package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/wal"
)

// Owner is the server whose log a [Writer] keeps.
type Owner interface {
	// FreezeCommitted returns the state for a snapshot, or nil while that may
	// hold what is not committed.
	FreezeCommitted() *tree.View
	// Fail says that nothing more will be synced.
	Fail(error)
}

// Writer is a running server's [ensemble.Log]. It logs proposals, takes snapshots and purges old files.
type Writer struct {
	dir         *Dir
	log         *wal.Writer
	snapshotter *snapshotter

	logging, snapshotting base.TaskGroup
	// rewriting keeps a rewrite from coming between a snapshot's freeze and its roll.
	rewriting base.LongMutex
	rewrites  atomic.Int64 // How many have begun.
}

// OpenWriter returns a writer that goes on from loaded. shipper may be nil.
func (d *Dir) OpenWriter(loaded *tree.Loader, shipper Shipper) (*Writer, error) {
	w := &Writer{dir: d, log: wal.NewWriter(logOptions(d.cfg)), snapshotter: newSnapshotter(d, shipper, loaded)}
	if err := d.openLog(w.log); err != nil {
		return nil, err
	}
	return w, nil
}

func logOptions(cfg *config.Config) wal.Options {
	s, e := cfg.Storage, cfg.Ensemble
	// An observer acknowledges nothing, so it may leave syncing to the kernel, unless a reconfig could give it a vote.
	maySkipSync := e != nil && e.Self().Observer && !e.ObserverSyncs && !e.Reconfigurable
	return wal.Options{
		Preallocate: s.PreallocBytes, SizeLimit: s.LogSizeLimit, NoSync: !s.ForceSync || maySkipSync,
		MaxBatch: s.MaxBatch, FlushDelay: s.FlushDelay, PollTime: s.QueuePollTime,
	}
}

// Append queues proposals for the next batch.
func (w *Writer) Append(entries ...ensemble.Entry) {
	records := make([]wal.Record, 0, 128) // It is on the stack.
	for run := range slices.Chunk(entries, cap(records)) {
		for _, e := range run {
			records = append(records, e.Data)
		}
		w.log.Append(records...)
		records = records[:0]
	}
}

// Flush says that a burst of proposals is complete. It does not wait.
func (w *Writer) Flush() { w.log.Flush() }

// Start begins to log what is proposed. One goroutine tells logged how far the log is durable.
func (w *Writer) Start(owner Owner, logged func(last int64)) {
	w.snapshotting.Start(w.snapshotter.run)
	w.logging.Start(func(ctx context.Context) {
		if err := w.commitAll(ctx, owner, logged); err != nil {
			owner.Fail(err)
		}
	})
}

func (w *Writer) commitAll(ctx context.Context, owner Owner, logged func(last int64)) error {
	for m := w.dir.metrics; ; {
		b, err := w.log.Commit(ctx)
		if errors.Is(err, context.Canceled) {
			return nil
		}
		if err != nil {
			return logFailed(err)
		}
		m.SyncQueued.Add(b.Count)
		m.SyncQueueSize.Observe(b.Queued)
		m.SyncBatchSize.Observe(b.Count)
		m.SyncQueueTime.Observe(b.Taken.Sub(b.Opened))
		m.SyncFlushTime.Observe(b.Synced.Sub(b.Taken))
		m.SyncQueueAndFlushTime.Observe(b.Synced.Sub(b.Opened))
		logged(b.Last)
		if err := w.snapshotIfDue(b, owner); err != nil {
			return err
		}
		m.SyncTime.Observe(time.Since(b.Taken))
	}
}

func (w *Writer) snapshotIfDue(b wal.Batch, owner Owner) error {
	if !w.snapshotter.logged(b.Count, b.Bytes) {
		return nil
	}
	w.rewriting.Lock()
	defer w.rewriting.Unlock()
	if w.snapshotter.view.Load() != nil { // One was asked for meanwhile.
		return nil
	}
	view := owner.FreezeCommitted()
	if view == nil || !w.snapshotter.wants(view.Size) {
		return nil
	}
	if err := w.log.Roll(); err != nil {
		return logFailed(err)
	}
	w.snapshotter.begin(view)
	return nil
}

// logFailed adds the remedy to the log's first error.
func logFailed(err error) error {
	if errors.Is(err, wal.ErrClosed) {
		return err
	}
	return fmt.Errorf("the transaction log failed, so the server has stopped: %w; "+
		"no acknowledged write is lost: free space or replace the disk, and start again", err)
}

// Snapshot writes one of the committed state now, while writes go on, and opens it.
func (w *Writer) Snapshot(owner Owner) (OpenSnapshot, error) {
	defer w.snapshotter.pause()()
	view, err := w.freezeAndRoll(owner)
	if err != nil {
		return OpenSnapshot{}, err
	}
	if err := w.dir.saveSnapshot(view); err != nil {
		return OpenSnapshot{}, err
	}
	return w.dir.openSnapshot(view.Zxid)
}

// BeginSnapshot has one of the committed state written like those that fall due, so that old files are
// purged after it. It returns the snapshot's zxid.
func (w *Writer) BeginSnapshot(owner Owner) (int64, error) {
	errBusy := errors.New("another snapshot or a catch-up is being written: try again after it")
	if !w.rewriting.TryLock() {
		return 0, errBusy
	}
	defer w.rewriting.Unlock()
	if w.snapshotter.view.Load() != nil {
		return 0, errBusy
	}
	view, err := w.freezeAndRoll(owner)
	if err != nil {
		return 0, err
	}
	w.snapshotter.queue(view)
	return view.Zxid, nil
}

func (w *Writer) freezeAndRoll(owner Owner) (*tree.View, error) {
	view := owner.FreezeCommitted()
	if view == nil {
		return nil, errors.New("this member has no leader: try again once it has, or ask another")
	}
	if err := w.log.Roll(); err != nil {
		owner.Fail(logFailed(err))
		return nil, logFailed(err)
	}
	return view, nil
}

// Rewrite gives change the directory to itself. No proposal may be waiting.
func (w *Writer) Rewrite(change func() error) error {
	w.rewriting.Lock()
	defer w.rewriting.Unlock()
	defer w.snapshotter.pause()()
	w.rewrites.Add(1)
	if err := w.log.Close(); err != nil {
		return logFailed(err)
	}
	if err := change(); err != nil {
		return err
	}
	return w.dir.openLog(w.log)
}

// CloseLog syncs what was proposed, and ends the log. It does not repeat an earlier failure.
func (w *Writer) CloseLog() error {
	w.logging.Stop()
	if err := w.log.Close(); err != nil && !errors.Is(err, wal.ErrClosed) {
		return logFailed(err)
	}
	return nil
}

// Close waits for a snapshot that is being written.
func (w *Writer) Close() { w.snapshotting.Stop() }
