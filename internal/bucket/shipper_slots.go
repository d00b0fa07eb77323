package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/objectstore"
)

// This file ships writes that clients wait for. An idle shipper uploads at once. A busy one
// packs all that has gathered into the next slot, and has several on their way at a time.

const (
	maxSlotBytes     = 4 << 20
	maxBytesInFlight = 32 << 20
	// putBurst lets a few writes in a row, as when a session takes a lock, go without a pause.
	putBurst = 4
)

// SyncConfig is for a shipper whose server acknowledges no write before it is shipped.
type SyncConfig struct {
	// From is the last zxid that may have been acknowledged without waiting.
	From int64
	// IsPossible reports whether every server that could lead would wait too.
	IsPossible func() bool
	// MaxPuts bounds the uploads of the log in a second.
	MaxPuts int
}

// slotUpload is a slot on its way.
type slotUpload struct {
	objectInfo
	asOf, sent time.Time
	done       chan error
}

// fillSlots ships until ctx ends, or with untilIdle, until nothing is left. Since it may leave
// slots on their way, a shipper must claim afresh after it has failed.
func (s *Shipper) fillSlots(ctx context.Context, untilIdle bool) error {
	group, groupCtx := errgroup.WithContext(ctx)
	slots, bytes := semaphore.NewWeighted(maxSlotsInFlight), semaphore.NewWeighted(maxBytesInFlight)
	inFlight := make(chan slotUpload, maxSlotsInFlight)
	weight := func(o objectInfo) int64 { return min(o.size, maxBytesInFlight) }
	group.Go(func() error {
		for u := range inFlight {
			if err := s.awaitSlot(groupCtx, u); err != nil {
				return err
			}
			slots.Release(1)
			bytes.Release(weight(u.objectInfo))
		}
		return nil
	})
	group.Go(func() error {
		defer close(inFlight)
		for slot := s.claim().Slot; s.awaitTail(groupCtx, untilIdle); slot++ {
			if err := errors.Join(slots.Acquire(groupCtx, 1), s.puts.Wait(groupCtx)); err != nil {
				return err
			}
			asOf := clock.Now()
			p, end, err := s.packTail(slot, s.cfg.Committed(), maxSlotBytes)
			if err == nil {
				err = bytes.Acquire(groupCtx, weight(p.objectInfo))
			}
			if errors.Is(err, errGap) && slots.Acquire(groupCtx, maxSlotsInFlight-1) == nil {
				return s.shipSnapshotOverGap(groupCtx, err)
			} else if err != nil {
				return err
			}
			u := slotUpload{p.objectInfo, asOf, time.Now(), make(chan error, 1)}
			group.Go(func() error {
				u.done <- s.retry(groupCtx, fmt.Sprint("slot ", u.slot), func(ctx context.Context) error { return s.createSlot(ctx, p) })
				return nil
			})
			s.tail = end
			inFlight <- u
		}
		return nil
	})
	if err := group.Wait(); err != nil || untilIdle && ctx.Err() == nil {
		return err
	}
	return ctx.Err()
}

// awaitTail reports whether there is something to ship.
func (s *Shipper) awaitTail(ctx context.Context, untilIdle bool) bool {
	for asOf := clock.Now(); s.tail.zxid >= s.cfg.Committed(); asOf = clock.Now() {
		if untilIdle {
			return false
		}
		if s.Progress().Shipped == s.tail.zxid {
			s.update(func(p *Progress) { p.Time = asOf })
		}
		select {
		case <-s.tailDue:
		case <-time.After(s.cfg.Interval):
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// awaitSlot counts a slot as shipped. All before it have been.
func (s *Shipper) awaitSlot(ctx context.Context, u slotUpload) error {
	if err := <-u.done; err != nil {
		return err
	}
	if err := s.retry(ctx, "log", func(ctx context.Context) error { return s.confirm(ctx, u.objectInfo) }); err != nil {
		return err
	}
	s.noteSegment(u.objectInfo, u.sent)
	s.update(func(p *Progress) { p.Time = u.asOf })
	if p := s.Progress(); !p.Sync && u.after < s.cfg.Sync.From && s.cfg.Sync.From <= u.last {
		s.beatDue.Send()
	}
	return nil
}

// createSlot returns errReattach if a successor's fence has the slot.
func (s *Shipper) createSlot(ctx context.Context, p *packed) error {
	store := s.bucket.store
	object := make([]byte, p.size)
	if _, err := p.body.ReadAt(object, 0); err != nil {
		return err
	}
	var first sync.Once
	err := hedgeWrite(ctx, &store.running, transferPatience(s.latencies.patience(), p.size), func(ctx context.Context) error {
		isHedge := true
		if first.Do(func() { isHedge = false }); isHedge {
			s.puts.Reserve() // It goes at once, and the next slot waits for it.
		}
		began := time.Now()
		err := store.Store.Create(ctx, p.key, object)
		if err == nil {
			s.latencies.add(time.Since(began))
		}
		return err
	})
	if !errors.Is(err, objectstore.ErrExists) {
		return err
	}
	// Only this shipper puts anything but a fence there, so a reply was lost or a hedge came second.
	body, err := store.Get(ctx, p.key)
	if err != nil {
		return err
	}
	defer body.Close()
	if _, err = io.ReadFull(body, make([]byte, 1)); errors.Is(err, io.EOF) {
		return errReattach
	}
	return err
}

func newPutLimiter(cfg *SyncConfig) *rate.Limiter {
	if cfg == nil {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(cfg.MaxPuts), putBurst)
}

// latencies holds how long the latest slots took.
type latencies struct {
	mu     sync.Mutex
	recent [31]time.Duration
	count  int
}

func (l *latencies) add(d time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.recent[l.count%len(l.recent)] = d
	l.count++
}

// patience is twice the median, which few healthy requests pass, and a little more for a busy scheduler.
func (l *latencies) patience() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.count == 0 {
		return usualPatience
	}
	sorted := slices.Sorted(slices.Values(l.recent[:min(l.count, len(l.recent))]))
	return 2*sorted[len(sorted)/2] + 2*time.Millisecond
}
