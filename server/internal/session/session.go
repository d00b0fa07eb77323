// Package session hands out session ids and passwords, and notices when sessions fall silent.
// Which sessions are open is replicated state, and lives in the tree.
package session

import (
	"context"
	"iter"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/config"
)

// Negotiate returns the timeout granted to a client that asks for one.
func Negotiate(cfg config.Sessions, askedMs int32) time.Duration {
	return min(max(time.Duration(askedMs)*time.Millisecond, cfg.MinTimeout), cfg.MaxTimeout)
}

// IDs issues a server's session ids. Its value is the last one issued.
type IDs int64

// NewIDs follows Apache's layout: the server, 40 bits of the clock, then a counter.
func NewIDs(serverID int64) IDs {
	return IDs(serverID<<56 | int64(uint64(clock.Now().UnixMilli())<<24>>8))
}

// Next returns a new id. One may be in use if the clock has gone back.
func (ids *IDs) Next(inUse func(id int64) bool) int64 {
	for *ids++; inUse(int64(*ids)); {
		*ids++
	}
	return int64(*ids)
}

// Tracker holds the deadline of every live session. It is safe for concurrent use.
type Tracker struct {
	cfg config.Sessions

	mu    sync.Mutex
	queue *expiryQueue[int64]
	// The tracker's own clock read swept when it last swept, which was at sweptAt.
	swept   time.Duration
	sweptAt time.Time
}

// now stands still once a sweep is a tick late. The server has then stalled, and may have left pings unread.
func (t *Tracker) now() time.Duration { return t.swept + min(time.Since(t.sweptAt), 2*t.cfg.Tick) }

// NewTracker returns a tracker with no sessions.
func NewTracker(cfg config.Sessions) *Tracker {
	return &Tracker{cfg: cfg, sweptAt: time.Now(), queue: newExpiryQueue[int64](cfg.Tick)}
}

// Track gives a session, new or from before a restart, a full timeout.
func (t *Tracker) Track(id int64, timeout time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.set(id, t.now()+timeout)
}

// Touch renews a session, and reports whether it was live. It takes no time away,
// since it may come late from a connection that had a shorter timeout than the present one.
func (t *Tracker) Touch(id int64, timeout time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queue.postpone(id, t.now()+timeout)
}

// Reset is Touch for a new connection, whose timeout counts even if it is shorter.
func (t *Tracker) Reset(id int64, timeout time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.queue.has(id) {
		return false
	}
	t.queue.set(id, t.now()+timeout)
	return true
}

// Has reports whether a session is live.
func (t *Tracker) Has(id int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.queue.has(id)
}

// Len returns how many sessions are live.
func (t *Tracker) Len() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.queue.dueTick)
}

// Deadline returns when a session will expire, unless it is touched.
func (t *Tracker) Deadline(id int64) (deadline time.Time, isLive bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	due, isLive := t.queue.dueTick[id]
	return time.Now().Add(time.Duration(due)*t.cfg.Tick - t.now()), isLive
}

// Deadlines yields when each live session will expire, unless it is touched.
func (t *Tracker) Deadlines() iter.Seq2[int64, time.Time] {
	return base.PairsUnderBriefLocks(&t.mu, func(yield func(int64, time.Time) bool) {
		start := time.Now().Add(-t.now())
		for id, due := range t.queue.dueTick {
			if !yield(id, start.Add(time.Duration(due)*t.cfg.Tick)) {
				return
			}
		}
	})
}

// Forget stops tracking a session, and reports whether it was live.
func (t *Tracker) Forget(id int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	live := t.queue.has(id)
	t.queue.remove(id)
	return live
}

// Run calls expire, each tick, for the sessions whose time ran out. It first passes
// through requests, the lock that they take, so that a wait for that counts as a stall.
func (t *Tracker) Run(ctx context.Context, requests sync.Locker, expire func(id int64)) {
	for {
		requests.Lock()
		t.mu.Lock()
		requests.Unlock()
		t.swept, t.sweptAt = t.now(), time.Now()
		due, next := t.queue.takeDue(t.swept), t.sweptAt.Add(t.cfg.Tick-t.swept%t.cfg.Tick)
		t.mu.Unlock()
		for id := range base.UnderBriefLocks(&t.mu, due) {
			expire(id)
		}
		if base.Sleep(ctx, time.Until(next)) != nil {
			return
		}
	}
}
