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
	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/purge"
)

var (
	// ErrSuperseded means that another server has forked a later timeline, or has
	// claimed a standalone server's. This one must stop serving.
	ErrSuperseded = errors.New("another history has replaced this server's")
	// ErrAlarm means that shipping would mix two histories, and has stopped.
	ErrAlarm = errors.New("shipping has stopped")

	errOtherShipper = errors.New("another server ships now")
	errReattach     = errors.New("the bucket's owner or timeline has changed")
)

// ShipperConfig is what a [Shipper] ships, and how often.
type ShipperConfig struct {
	Identity Identity
	// Terms ends with the one in which the shipper runs.
	Terms Terms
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

	// Server goes into the claim.
	Server Server
	// Leads is true of a standalone server too.
	Leads bool
	// Sync is nil unless writes wait for the bucket.
	Sync *SyncConfig
	// Alarm returns the one that is stored with the history, or "". SetAlarm stores
	// or clears it. They may be nil, and an alarm then lasts as long as the shipper.
	Alarm    func() string
	SetAlarm func(string)
	// Progressed is told of each change of progress, and may be nil. It must not wait.
	Progressed func(Progress)

	// The next five are only for a member of an ensemble.
	IsMember bool
	Members  func() (voters []int64, text string)
	Readers  func() Readers
	// FirstEpoch is the first in which this process has served.
	FirstEpoch int64
	// The bucket can be ahead of a member that lags, so CatchUp brings Committed up to
	// all that the ensemble has committed. It returns false if another server ships now.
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
	// IndexRate is how many bytes of log a second it may read back to index them. Zero means a small share of the cores.
	IndexRate rate.Limit
}

// Readers is what a member knows of the others' ability to read claims. Neither is true while some have not spoken.
type Readers struct{ AllCan, SomeCannot bool }

// Shipper copies committed history to a bucket. It reads the log files, so an
// outage costs disk rather than memory.
type Shipper struct {
	bucket      *Bucket
	cfg         ShipperConfig
	tailDue     base.Signal
	snapshotDue base.Signal
	mergeDue    base.Signal
	verifyDue   base.Signal
	beatDue     base.Signal
	indexDue    base.Signal
	tail        cursor   // Only one of attach, shipTail and fillSlots uses it at a time.
	effort      effort   // It goes with tail.
	inheritance *listing // What attach listed, if that was all, until it is inherited.
	mayBeMixed  bool     // It has taken over objects with no claim to say which of them count.
	puts        *rate.Limiter
	attaches    *rate.Limiter
	latencies   latencies
	// lastSnapshot keeps a snapshot's key from being written twice.
	lastSnapshot atomic.Int64
	// unchecked is a snapshot's zxid until the history that leads to it has been inspected, and else 0.
	unchecked    atomic.Int64
	snapshotting *semaphore.Weighted
	// unindexed counts the plain bytes of the segments since the last round of indexing, which waits until busyUntil.
	unindexed atomic.Int64
	busyUntil atomic.Pointer[time.Time]

	mu       sync.Mutex
	own      ownership
	progress Progress
	advanced chan struct{}    // Closed and replaced at each change of progress.
	failures map[string]error // By activity.
	warned   time.Time

	recent        listing   // The objects from the newest snapshot on, and any that await a merge.
	snapshotTaken time.Time // When the newest snapshot was taken.
	refreshed     time.Time // When this shipper last stored that one again.
	snapshotAsked bool
}

// Progress is how far a [Shipper] has come.
type Progress struct {
	// Attached is true while the bucket is known to hold this server's history.
	Attached bool
	// The bucket holds all that was committed by Time, which is all up to Shipped.
	Shipped int64
	Time    time.Time
	// IsWaiting is true while the bucket has an owner that may still run.
	IsWaiting bool
	// Sync is true if the bucket records that it has every write that was acknowledged.
	Sync bool
	// Confirmed is when the last request was sent that showed that this shipper owns the bucket, and can write to it.
	Confirmed time.Time
	// Ahead is the bucket's tip, if that was found to be past this server's history.
	Ahead int64
	// Indexed is how far the segments went at the last round of indexing.
	Indexed int64
	// Gaps counts the stretches of history that a snapshot had to stand in for.
	Gaps int
	// Err is why shipping is failing, or wraps [ErrAlarm].
	Err error
	// Verified is what the last verification left unrepaired. It is nil before the first.
	Verified *Verification
	// PurgeFailures counts the purges that ended in an error.
	PurgeFailures int
}

func (p *Progress) confirm(sent time.Time) {
	if sent.After(p.Confirmed) {
		p.Confirmed = sent
	}
}

// NewShipper returns a shipper that does nothing until [Shipper.Run].
func (b *Bucket) NewShipper(cfg ShipperConfig) *Shipper {
	if !cfg.IsMember {
		cfg.Members = func() ([]int64, string) { return nil, "" }
		cfg.Readers = func() Readers { return Readers{AllCan: true} }
		cfg.CatchUp = func() bool { return true }
	}
	if cfg.Alarm == nil {
		cfg.Alarm, cfg.SetAlarm = func() string { return "" }, func(string) {}
	}
	return &Shipper{
		bucket: b, cfg: cfg,
		tailDue:     base.NewSignal(),
		snapshotDue: base.NewSignal(),
		mergeDue:    base.NewSignal(),
		verifyDue:   base.NewSignal(),
		beatDue:     base.NewSignal(),
		indexDue:    base.NewSignal(),
		puts:        newPutLimiter(cfg.Sync),
		attaches:    rate.NewLimiter(rate.Every(firstRetry), quickAttaches),
		advanced:    make(chan struct{}),
		failures:    map[string]error{},

		snapshotting: semaphore.NewWeighted(1),
	}
}

// Progress returns how far the shipper has come.
func (s *Shipper) Progress() Progress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progressLocked()
}

func (s *Shipper) progressLocked() Progress {
	p := s.progress
	if len(s.failures) == 0 {
		return p
	}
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

// Beat asks for a heartbeat at once.
func (s *Shipper) Beat() { s.beatDue.Send() }

// Run ships until ctx ends or another member takes over, and then returns nil.
// It retries every failure of the bucket, and fails only with [ErrSuperseded].
func (s *Shipper) Run(ctx context.Context) error {
	if s.cfg.IsMember && !s.cfg.Leads {
		s.awaitFloor(ctx)
	}
	for {
		err := s.retry(ctx, "attach", s.attach)
		if err == nil {
			group, ctx := errgroup.WithContext(ctx)
			group.Go(func() error { return s.shipLog(ctx) })
			group.Go(func() error { return s.every(ctx, s.cfg.Heartbeat, s.beatDue, "heartbeat", s.beat) })
			group.Go(func() error { return s.maintain(ctx) })
			err = group.Wait()
		}
		if errors.Is(err, ErrAlarm) {
			err = s.holdAlarm(ctx, err)
		}
		if errors.Is(err, ErrSuperseded) {
			return err
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // Ending ctx is how a shipper is stopped.
		}
		s.update(func(p *Progress) {
			clear(s.failures)
			p.Attached, p.Err, p.Verified = false, nil, nil
		})
		if errors.Is(err, errOtherShipper) {
			return nil
		}
	}
}

// maintain does all that no write waits for.
func (s *Shipper) maintain(ctx context.Context) error {
	if err := s.retry(ctx, "inspection", s.inherit); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.every(ctx, s.cfg.Heartbeat, s.snapshotDue, "snapshot", s.snapshotIfDue) })
	group.Go(func() error { return s.every(ctx, never, s.mergeDue, "merge", s.merge) })
	group.Go(func() error { return s.inspectOften(ctx) })
	group.Go(func() error { return s.indexOften(ctx) })
	group.Go(func() error { return s.purgeAndVerify(ctx) })
	return group.Wait()
}

func (s *Shipper) shipLog(ctx context.Context) error {
	if s.claim().Slot == 0 {
		return s.every(ctx, s.cfg.Interval, s.tailDue, "log", s.shipTail)
	}
	err := s.fillSlots(ctx, false)
	if ctx.Err() != nil || endsAttachment(err) {
		return err
	}
	s.report("log", err)
	_ = base.Sleep(ctx, lastRetry) // The shipper stops if ctx has ended.
	return errReattach
}

// Drain ships what is left. Call it once Committed has stopped and Run has
// returned. An error means that the bucket may lack writes that were acknowledged.
func (s *Shipper) Drain(ctx context.Context) error {
	p := s.Progress()
	if p.Sync && p.Shipped < s.cfg.Committed() { // No client has heard of the rest.
		s.update(func(p *Progress) { p.Attached = false })
	}
	if p.Sync {
		return nil
	}
	err := p.Err
	if !errors.Is(err, ErrAlarm) {
		for err = errReattach; errors.Is(err, errReattach) && ctx.Err() == nil; {
			err = s.retry(ctx, "log", s.drain)
		}
	}
	if err != nil && !errors.Is(err, errOtherShipper) {
		if ctx.Err() != nil { // What failed before the deadline says more than the deadline.
			err = cmp.Or(s.Progress().Err, err)
		}
		return fmt.Errorf("%s may lack the last writes, so keep this disk: %w", s.bucket, err)
	}
	return nil
}

func (s *Shipper) drain(ctx context.Context) (err error) {
	defer func() {
		if errors.Is(err, errReattach) {
			s.update(func(p *Progress) { p.Attached = false })
		}
	}()
	if p := s.Progress(); !p.Attached || p.Shipped != s.tail.zxid {
		err = s.attach(ctx)
	} else { // Nothing must land on a timeline that was replaced since the last beat.
		_, err = s.checkOwner(ctx)
	}
	switch {
	case errors.Is(err, errOwned) && (!s.cfg.Leads || s.Progress().Shipped >= s.cfg.Committed()):
		return errOtherShipper
	case err != nil:
		return err
	case s.claim().Slot != 0:
		return s.fillSlots(ctx, true)
	}
	return s.shipTail(ctx)
}

func (s *Shipper) update(change func(*Progress)) {
	s.mu.Lock()
	change(&s.progress)
	close(s.advanced)
	s.advanced = make(chan struct{})
	p := s.progressLocked()
	s.mu.Unlock()
	if s.cfg.Progressed != nil {
		s.cfg.Progressed(p)
	}
}
