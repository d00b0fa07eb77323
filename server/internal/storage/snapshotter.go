package storage

import (
	"context"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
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
	// minLogBytes keeps a busy server from several snapshots a second.
	minLogBytes = 64 << 20
	// By default a log of longLogBytes brings a snapshot, however few its records, if it is also longLogRatio times the
	// tree. Large values would otherwise fill the disk and the page cache with gigabytes, which a restart would have to
	// read. A larger tree waits, since it takes up to twice its memory while it is saved and overwritten.
	longLogBytes, longLogRatio = 192 << 20, 16
	// nodeBytes is a znode's size in a snapshot, less its path and data.
	nodeBytes = 76
)

// snapshotter works for one data directory.
type snapshotter struct {
	dir     *Dir
	shipper Shipper                   // Nil without a bucket.
	view    atomic.Pointer[tree.View] // Set until it has been written.
	due     base.Signal
	working base.LongMutex // Held while the directory is in use.

	// What may still be logged before a snapshot is due.
	recordsLeft int
	bytesLeft   int64
	// What must still be logged before recordsLeft applies.
	bytesOwed int64
	// What has been logged, and what would make that a long log.
	bytesLogged, longLog int64
}

// newSnapshotter counts what a start has replayed over its snapshot. It writes nothing until [snapshotter.run].
func newSnapshotter(dir *Dir, shipper Shipper, loaded *tree.Loader) *snapshotter {
	s := &snapshotter{dir: dir, shipper: shipper, due: base.NewSignal()}
	s.reset(loaded.Tree.Size())
	s.logged(loaded.Records, loaded.Bytes)
	return s
}

// reset draws the limits at random, so that peers do not all snapshot at once.
func (s *snapshotter) reset(last tree.Size) {
	count, size := s.dir.cfg.Storage.SnapCount/2, s.dir.cfg.Storage.SnapSizeLimit/2
	s.recordsLeft, s.bytesLeft = count+rand.N(count), size+rand.N(size+1)
	s.bytesLogged, s.longLog = 0, longLogBytes/2+rand.N[int64](longLogBytes/2)
	if s.bytesOwed = 0; s.dir.cfg.Storage.SnapCountUndecided {
		// A snapshot then costs about as much as the replay that it spares.
		half := max(minLogBytes, SnapshotBytes(last)/2) / 2
		s.bytesOwed = half + rand.N(half)
	}
}

// logged counts records, and reports whether to call [snapshotter.wants] and then
// [snapshotter.begin] now. One goroutine makes all calls of the three.
func (s *snapshotter) logged(records, bytes int) (due bool) {
	s.recordsLeft, s.bytesLeft, s.bytesOwed = s.recordsLeft-records, s.bytesLeft-int64(bytes), s.bytesOwed-int64(bytes)
	s.bytesLogged += int64(bytes)
	mayBeLong := s.dir.cfg.Storage.SnapCountUndecided && s.bytesLogged >= s.longLog
	return (s.isPastALimit() || mayBeLong) && s.view.Load() == nil
}

func (s *snapshotter) isPastALimit() bool {
	return s.recordsLeft < 0 && s.bytesOwed <= 0 || s.dir.cfg.Storage.SnapSizeLimit > 0 && s.bytesLeft < 0
}

// wants reports whether the snapshot that is due is worth taking, now that the tree's size is known.
func (s *snapshotter) wants(size tree.Size) bool {
	// The margin keeps a tree that grows with its log from being measured after every batch.
	worthwhile := longLogRatio * SnapshotBytes(size)
	s.longLog = max(worthwhile, s.bytesLogged+minLogBytes)
	return s.isPastALimit() || s.bytesLogged >= worthwhile
}

// begin has v written in the background.
func (s *snapshotter) begin(v *tree.View) {
	s.reset(v.Size)
	s.queue(v)
}

// queue is begin for any goroutine. It does not put off the next snapshot.
func (s *snapshotter) queue(v *tree.View) {
	s.view.Store(v)
	s.due.Send()
}

// run works until ctx ends. It finishes a snapshot that it has begun.
func (s *snapshotter) run(ctx context.Context) {
	storage := s.dir.cfg.Storage
	afterSnapshots := storage.PurgeUndecided
	var interval, retry <-chan time.Time
	if storage.PurgeInterval > 0 {
		interval = time.Tick(storage.PurgeInterval)
	}
	for purgeNow := afterSnapshots || interval != nil; ; {
		if purgeNow {
			if retry = nil; s.purge() {
				retry = time.After(s.dir.cfg.Bucket.Heartbeat)
			}
		}
		purgeNow = true
		select {
		case <-ctx.Done():
			return
		case <-s.due:
			purgeNow = s.save() && afterSnapshots
		case <-interval:
		case <-retry:
		}
	}
}

// pause stops snapshots and purges until resume. It drops a snapshot that
// has yet to begin, as the caller may replace the history that it is of.
func (s *snapshotter) pause() (resume func()) {
	s.working.Lock()
	s.view.Store(nil)
	return s.working.Unlock
}

func (s *snapshotter) save() bool {
	s.working.Lock()
	defer s.working.Unlock()
	v := s.view.Load()
	if v == nil {
		return false
	}
	defer s.view.Store(nil)
	if s.shipper != nil {
		s.shipper.ShipSnapshot()
	}
	start := time.Now()
	if err := s.dir.saveSnapshot(v); err != nil {
		s.dir.log.Error("cannot write a snapshot; the logs still hold every write, and grow until there is space for one", "error", err)
		return false
	}
	s.dir.log.Info("wrote a snapshot", "zxid", zxid.Hex(v.Zxid), "took", time.Since(start).Round(time.Millisecond))
	return true
}

// inOrder keeps a power cut from undoing one deletion of a purge but not the next,
// which would leave a snapshot without its logs, or a hole between two logs.
type inOrder struct{ vfs.Dir }

func (d inOrder) Remove(name string) error { return vfs.RemoveDurably(d.Dir, name) }

// purge reports whether it left logs only because the bucket lacks them.
func (s *snapshotter) purge() (held bool) {
	s.working.Lock()
	defer s.working.Unlock()
	policy := purge.Policy{Snapshots: s.dir.cfg.Storage.RetainCount}
	if s.shipper != nil {
		// Until the bucket is known to hold this history, it counts as having none.
		policy.Hold = &purge.Hold{MaxBytes: s.dir.cfg.Bucket.MaxBacklog}
		if progress, _ := s.shipper.Progress(); progress.Attached {
			policy.Hold.From = progress.Shipped
		}
	}
	plan, err := policy.Run(inOrder{s.dir.Snapshots}, inOrder{s.dir.Logs})
	if err != nil {
		s.dir.log.Error("cannot purge old snapshots and logs", "error", err)
	}
	if plan.Unshipped > 0 {
		s.dir.log.Error("deleted logs that the bucket may lack, to keep the disk within bucket.maxBacklog; "+
			"once the bucket is back, a snapshot will stand in for them", "logs", plan.Unshipped)
	}
	return plan.Held > 0
}
