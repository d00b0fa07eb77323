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

// lease bounds how long a chain serves without hearing from the bucket.
type lease struct {
	origin time.Time
	until  atomic.Int64 // Since origin; 0 means that there is no bound.
	lapsed atomic.Bool
}

// Renew lets the chain serve until a time, unless an earlier lease has lapsed. Calls must not overlap.
func (c *Chain) Renew(until time.Time) {
	if !c.HasLapsed() {
		c.lease.until.Store(max(c.lease.until.Load(), int64(until.Sub(c.lease.origin)), 1))
	}
}

// AwaitLapse reports whether the lease has lapsed before ctx ended. The chain then takes no more requests.
func (c *Chain) AwaitLapse(ctx context.Context) bool {
	for !c.HasLapsed() {
		pause := c.cfg.Lease()
		if until := c.lease.until.Load(); until != 0 {
			pause = time.Duration(until) - time.Since(c.lease.origin)
		}
		if base.Sleep(ctx, pause) != nil {
			return false
		}
	}
	return true
}

// HasLapsed reads the clock itself, since a process that was paused may take a request before any timer fires.
func (c *Chain) HasLapsed() bool {
	until := c.lease.until.Load()
	if until != 0 && time.Since(c.lease.origin) >= time.Duration(until) {
		c.lease.lapsed.Store(true)
	}
	return c.lease.lapsed.Load()
}

// isClosed reports whether the chain takes no more requests.
func (c *Chain) isClosed() bool { return c.closed.Load() || c.HasLapsed() }

// ExtendSessions gives every session more time, in which its client may still be served by a leader that has been replaced.
func (l *Leader) ExtendSessions(grace time.Duration) {
	l.state.RLock()
	defer l.state.RUnlock()
	for id, timeoutMs := range l.tree.Sessions() {
		l.sessions.Touch(id, grace+milliseconds(timeoutMs))
	}
}
