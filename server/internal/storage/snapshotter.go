package storage

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/purge"
)

// This file keeps a server's disk bounded and its restart short: it takes
// snapshots, one at a time and without stopping writes, and purges old files.

// Shipper is a server's side of its bucket.
type Shipper interface {
	ShipSnapshot()
	Progress() (p bucket.Progress, ships bool)
}

const (
	// leastLog keeps a busy server from several snapshots a second.
	leastLog = 64 << 20
	// nodeBytes is a znode's size in a snapshot, less its path and data.
	nodeBytes = 76
)

// snapshotter works for one data directory.
type snapshotter struct {
	cfg     *config.Config
	dir     *Dir
	bucket  Shipper // Nil without a bucket.
	log     *slog.Logger
	view    atomic.Pointer[tree.View] // Set until it has been written.
	due     base.Signal
	working sync.Mutex // Held while the directory is in use.

	// What may still be logged before a snapshot is due.
	recordsLeft int
	bytesLeft   int64
	// What must be logged before the count of records counts.
	bytesOwed int64
}

// newSnapshotter returns an Upkeep that does nothing until [snapshotter.Run].
func newSnapshotter(cfg *config.Config, dir *Dir, bucket Shipper, log *slog.Logger) *snapshotter {
	u := &snapshotter{cfg: cfg, dir: dir, bucket: bucket, log: log, due: base.NewSignal()}
	u.reset(tree.Size{})
	return u
}

// reset draws the limits at random, so that peers do not all snapshot at once.
func (u *snapshotter) reset(last tree.Size) {
	count, size := u.cfg.Storage.SnapCount/2, u.cfg.Storage.SnapSizeLimit/2
	u.recordsLeft, u.bytesLeft = count+rand.N(count), size+rand.N(size+1)
	if u.bytesOwed = 0; u.cfg.Storage.SnapCountUndecided {
		// A snapshot then costs about as much as the replay that it spares.
		half := max(leastLog, (last.Bytes+nodeBytes*int64(last.Nodes))/2) / 2
		u.bytesOwed = half + rand.N(half)
	}
}

// Loaded counts what a start has replayed over its snapshot.
func (u *snapshotter) Loaded(l *tree.Loader) {
	u.reset(l.Tree.Size())
	u.Logged(l.Records, l.Bytes)
}

// Logged counts records, and reports whether to call [snapshotter.Snapshot] now. One
// goroutine makes all calls of both.
func (u *snapshotter) Logged(records, bytes int) (due bool) {
	u.recordsLeft, u.bytesLeft, u.bytesOwed = u.recordsLeft-records, u.bytesLeft-int64(bytes), u.bytesOwed-int64(bytes)
	byCount, bySize := u.recordsLeft < 0 && u.bytesOwed <= 0, u.cfg.Storage.SnapSizeLimit > 0 && u.bytesLeft < 0
	return (byCount || bySize) && u.view.Load() == nil
}

// Snapshot has v written in the background.
func (u *snapshotter) Snapshot(v *tree.View) {
	u.reset(v.Size)
	u.view.Store(v)
	u.due.Send()
}

// Run works until ctx ends. It finishes a snapshot that it has begun.
func (u *snapshotter) Run(ctx context.Context) {
	storage := u.cfg.Storage
	afterSnapshots := storage.PurgeUndecided
	var hourly, again <-chan time.Time
	if storage.PurgeInterval > 0 {
		hourly = time.Tick(storage.PurgeInterval)
	}
	for purgeNow := afterSnapshots || hourly != nil; ; {
		if purgeNow {
			if again = nil; u.purge() {
				again = time.After(u.cfg.Bucket.Heartbeat)
			}
		}
		purgeNow = true
		select {
		case <-ctx.Done():
			return
		case <-u.due:
			purgeNow = u.save() && afterSnapshots
		case <-hourly:
		case <-again:
		}
	}
}

// Pause runs other work on the directory, between snapshots and purges. It drops
// a snapshot that has yet to begin, as work may replace the history that it is of.
func (u *snapshotter) Pause(work func() error) error {
	u.working.Lock()
	defer u.working.Unlock()
	u.view.Store(nil)
	return work()
}

func (u *snapshotter) save() bool {
	u.working.Lock()
	defer u.working.Unlock()
	v := u.view.Load()
	if v == nil {
		return false
	}
	defer u.view.Store(nil)
	if u.bucket != nil {
		u.bucket.ShipSnapshot()
	}
	start := time.Now()
	if err := u.dir.SaveSnapshot(v); err != nil {
		u.log.Error("cannot write a snapshot; the logs still hold every write, and grow until there is space for one", "error", err)
		return false
	}
	u.log.Info("wrote a snapshot", "zxid", zxid.Hex(v.Zxid), "took", time.Since(start).Round(time.Millisecond))
	return true
}

// inOrder keeps a power cut from undoing one deletion of a purge but not the next,
// which would leave a snapshot without its logs, or a hole between two logs.
type inOrder struct{ vfs.Dir }

func (d inOrder) Remove(name string) error { return vfs.RemoveDurably(d.Dir, name) }

// purge reports whether it left logs only because the bucket lacks them.
func (u *snapshotter) purge() (held bool) {
	u.working.Lock()
	defer u.working.Unlock()
	policy := purge.Policy{Snapshots: u.cfg.Storage.RetainCount}
	if u.bucket != nil {
		// Until the bucket is known to hold this history, it counts as having none.
		policy.Hold = &purge.Hold{MaxBytes: u.cfg.Bucket.MaxBacklog}
		if progress, _ := u.bucket.Progress(); progress.Attached {
			policy.Hold.From = progress.Shipped
		}
	}
	plan, err := policy.Run(inOrder{u.dir.Snapshots}, inOrder{u.dir.Logs})
	if err != nil {
		u.log.Error("cannot purge old snapshots and logs", "error", err)
	}
	if plan.Unshipped > 0 {
		u.log.Error("deleted logs that the bucket may lack, to keep the disk within bucket.maxBacklog; "+
			"once the bucket is back, a snapshot will stand in for them", "logs", plan.Unshipped)
	}
	return plan.Held > 0
}
