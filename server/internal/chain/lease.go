package chain

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// This file is for a chain whose writes wait for the bucket. Another server can take the bucket
// over at any moment and keep the sessions, so only the bucket can show that this one still leads.
// A replica's lease ends when its tree is too stale.

// lease bounds how long a term serves without hearing from the bucket.
type lease struct {
	origin time.Time
	until  atomic.Int64 // Since origin; 0 means that there is no bound.
	lapsed atomic.Bool
}

// Renew lets the term serve until a time, unless an earlier lease has lapsed. Calls must not overlap.
func (t *Term) Renew(until time.Time) {
	if !t.HasLapsed() {
		t.lease.until.Store(max(t.lease.until.Load(), int64(until.Sub(t.lease.origin)), 1))
	}
}

// AwaitLapse reports whether the lease has lapsed before ctx ended. The term then takes no more requests.
func (t *Term) AwaitLapse(ctx context.Context) bool {
	for !t.HasLapsed() {
		pause := t.cfg.Lease()
		if until := t.lease.until.Load(); until != 0 {
			pause = time.Duration(until) - time.Since(t.lease.origin)
		}
		if base.Sleep(ctx, pause) != nil {
			return false
		}
	}
	return true
}

// HasLapsed reads the clock itself, since a process that was paused may take a request before any timer fires.
func (t *Term) HasLapsed() bool {
	until := t.lease.until.Load()
	if until != 0 && time.Since(t.lease.origin) >= time.Duration(until) {
		t.lease.lapsed.Store(true)
	}
	return t.lease.lapsed.Load()
}

// ExtendSessions gives every session more time, in which its client may still be served by a leader that has been replaced.
func (l *Leader) ExtendSessions(grace time.Duration) {
	l.state.RLock()
	defer l.state.RUnlock()
	for id, timeoutMs := range l.tree.Sessions() {
		l.sessions.Touch(id, grace+milliseconds(timeoutMs))
	}
}
