package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/purge"
)

var (
	// ErrSuperseded means that another server has forked a later timeline. This
	// one must stop serving.
	ErrSuperseded = errors.New("a later timeline has replaced this server's")
	// ErrAlarm means that shipping would mix two histories, and has stopped.
	ErrAlarm = errors.New("shipping has stopped")

	errOtherShipper    = errors.New("another server ships now")
	errTimelineChanged = errors.New("the bucket's timelines have changed")
)

// ShipperConfig is what a [Shipper] ships, and how often.
type ShipperConfig struct {
	Identity Identity
	// Logs holds the server's logs. Its open files must be [io.ReaderAt]s.
	Logs fs.FS
	// Floor is the zxid up to which the logs cannot be trusted.
	Floor int64
	// ReachesFloor reports whether every log after Floor is still there. It may
	// be nil if none is ever deleted.
	ReachesFloor func() bool
	// Committed returns the last zxid that is both committed and in Logs.
	Committed func() int64
	// Snapshot returns the committed state as it is now.
	Snapshot func() Snapshot

	// Members and CatchUp are set only in an ensemble. There the bucket can be ahead
	// of a server that lags, so CatchUp brings Committed up to all that the ensemble
	// has committed. It returns false if another server ships now.
	Members func() (voters []int64, text string)
	CatchUp func() (isShipper bool)

	// Interval is how often the log is shipped, and Heartbeat how often a
	// heartbeat is written. Both are required, as is Logger.
	Interval  time.Duration
	Heartbeat time.Duration
	Logger    *slog.Logger

	// MinSnapshotInterval is the least time between two snapshots, unless one
	// must stand in for history that is missing.
	MinSnapshotInterval time.Duration
	// Retention is what the shipper's purges keep. Without a window, it neither
	// purges nor verifies.
	Retention purge.BucketPolicy
	// VerifyInterval is how often it reads the bucket back. Zero means never.
	VerifyInterval time.Duration
}

// Shipper copies committed history to a bucket. It reads the log files, so an
// outage costs disk rather than memory, and no client ever waits for it.
type Shipper struct {
	bucket      *Bucket
	cfg         ShipperConfig
	tailDue     base.Signal
	snapshotDue base.Signal
	mergeDue    base.Signal
	verifyDue   base.Signal
	tail        cursor // Only shipTail and attach use it, and never at once.
	// lastSnapshot keeps a snapshot's key from being written twice. It is 0 while
	// the bucket needs a snapshot to be whole.
	lastSnapshot atomic.Int64
	snapshotting *semaphore.Weighted

	mu       sync.Mutex
	progress Progress
	advanced chan struct{}    // Closed and replaced at each change of progress.
	failures map[string]error // By activity.
	warned   time.Time

	recent        listing   // The objects from the newest snapshot on, and any that await a merge.
	snapshotTaken time.Time // When the newest snapshot was taken.
	snapshotAsked bool
}

// Progress is how far a [Shipper] has come.
type Progress struct {
	// Attached is true while the bucket is known to hold this server's history.
	Attached bool
	// The bucket holds all that was committed by Time, which is all up to Shipped.
	Shipped int64
	Time    time.Time
	// Gaps counts the stretches of history that a snapshot had to stand in for.
	Gaps int
	// Err is why shipping is failing, or wraps [ErrAlarm].
	Err error
	// Verified is what the last verification left unrepaired. It is nil before the first.
	Verified *Verification
	// PurgeFailures counts the purges that ended in an error.
	PurgeFailures int
}

// NewShipper returns a shipper that does nothing until [Shipper.Run].
func (b *Bucket) NewShipper(cfg ShipperConfig) *Shipper {
	if cfg.Members == nil {
		cfg.Members = func() ([]int64, string) { return nil, "" }
	}
	return &Shipper{
		bucket: b, cfg: cfg,
		tailDue:     base.NewSignal(),
		snapshotDue: base.NewSignal(),
		mergeDue:    base.NewSignal(),
		verifyDue:   base.NewSignal(),
		advanced:    make(chan struct{}),
		failures:    map[string]error{},

		snapshotting: semaphore.NewWeighted(1),
	}
}

// Progress returns how far the shipper has come.
func (s *Shipper) Progress() Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.progress
	for _, activity := range slices.Sorted(maps.Keys(s.failures)) {
		p.Err = cmp.Or(p.Err, s.failures[activity])
	}
	return p
}

// ShipSnapshot asks for a snapshot. One is shipped once MinSnapshotInterval has
// passed since the last, and the logs after that one outweigh it.
func (s *Shipper) ShipSnapshot() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.snapshotAsked = true
	s.snapshotDue.Send()
}

// ShipTail asks for the log to be shipped without waiting out the interval.
func (s *Shipper) ShipTail() { s.tailDue.Send() }

// Run ships until ctx ends or another server takes over, and then returns nil.
// It retries every failure of the bucket, and fails only with [ErrSuperseded].
func (s *Shipper) Run(ctx context.Context) error {
	for {
		err := s.retry(ctx, "attach", s.attach)
		if err == nil {
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { return s.every(ctx, s.cfg.Interval, s.tailDue, "log", s.shipTail) })
			group.Go(func() error { return s.every(ctx, s.cfg.Heartbeat, nil, "heartbeat", s.pollAndBeat) })
			group.Go(func() error { return s.every(ctx, s.cfg.Heartbeat, s.snapshotDue, "snapshot", s.snapshotIfDue) })
			group.Go(func() error { return s.every(ctx, never, s.mergeDue, "merge", s.merge) })
			group.Go(func() error { return s.purgeAndVerify(ctx) })
			err = group.Wait()
		}
		if errors.Is(err, ErrAlarm) {
			err = s.holdAlarm(ctx, err)
		}
		if errors.Is(err, ErrSuperseded) {
			return err
		}
		if ctx.Err() != nil || errors.Is(err, errOtherShipper) {
			return nil //nolint:nilerr // Ending ctx is how a shipper is stopped.
		}
		s.update(func(p *Progress) { *p = Progress{Gaps: p.Gaps, PurgeFailures: p.PurgeFailures} })
	}
}

// Drain ships what is left. Call it once Committed has stopped and Run has
// returned. An error means that the bucket may lack writes.
func (s *Shipper) Drain(ctx context.Context) error {
	err := s.Progress().Err
	if !errors.Is(err, ErrAlarm) {
		err = s.retry(ctx, "attach", func(ctx context.Context) error {
			// Nothing must land on a timeline that was replaced since the last beat.
			if _, err := s.checkOwnTimeline(ctx); !errors.Is(err, errTimelineChanged) && (err != nil || s.Progress().Attached) {
				return err
			}
			return s.attach(ctx)
		})
	}
	if err == nil {
		err = s.retry(ctx, "log", s.shipTail)
	}
	if err != nil && !errors.Is(err, errOtherShipper) {
		if ctx.Err() != nil { // What failed before the deadline says more than the deadline.
			err = cmp.Or(s.Progress().Err, err)
		}
		return fmt.Errorf("%s may lack the last writes, so keep this disk: %w", s.bucket, err)
	}
	return nil
}

func (s *Shipper) update(change func(*Progress)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.progress)
	close(s.advanced)
	s.advanced = make(chan struct{})
}
