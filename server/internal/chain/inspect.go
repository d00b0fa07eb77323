package chain

import (
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

// This file shows an operator what a chain holds.

// Activity is what a connection has been answered.
type Activity struct {
	// The last answer's. Xid passes over pings and the like, and is -1 before the first.
	Op       proto.Op
	Xid      int32
	Zxid     int64
	Answered time.Time // Zero since a reset.
	Latency  time.Duration

	tally
}

// NoActivity is that of a connection that has had no answer.
func NoActivity() Activity { return Activity{Xid: -1, Zxid: -1} }

// note records the answer to count requests that came together, and of which last
// is the last. It needs no lock or clock of its own: whoever answers has both.
func (a *Activity) note(last *request, count int, zxid int64, now time.Time) {
	a.Op, a.Zxid, a.Answered, a.Latency = last.Op, zxid, now, now.Sub(last.received)
	a.merge(tallyOf(count, a.Latency))
	if last.Xid >= 0 {
		a.Xid = last.Xid
	}
}

// Activities yields the activity of each connected client.
func (c *Chain) Activities() iter.Seq2[*Client, Activity] {
	// Those who hold the lock to read still note their activity.
	return base.PairsUnderBriefLocks(c.state, func(yield func(*Client, Activity) bool) {
		for _, client := range c.clients {
			if !yield(client, client.activity) {
				return
			}
		}
	})
}

// ResetActivities forgets what each client has been answered.
func (c *Chain) ResetActivities() {
	for client := range c.Activities() {
		c.state.Lock()
		client.activity = NoActivity()
		c.state.Unlock()
	}
}

// ResetStats forgets the latencies and the count of answers.
func (c *Chain) ResetStats() {
	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	c.meter.total = tally{}
}

// DataWatches returns each session's watched paths, in order. As in Apache, a
// watch on children alone is left out.
func (c *Chain) DataWatches() map[int64][]string {
	bySession := map[int64][]string{}
	for client, paths := range c.watches.DataPaths() {
		slices.Sort(paths)
		bySession[client.Session] = slices.Compact(paths)
	}
	return bySession
}

// WatchSummary counts what [Chain.DataWatches] lists.
func (c *Chain) WatchSummary() watch.Summary { return c.watches.Summary() }

// Deadlines returns when each session will expire. Only a leader knows.
func (c *Chain) Deadlines() (deadlines map[int64]time.Time, known bool) {
	leader, known := c.term().route.(*Leader)
	if !known {
		return nil, false
	}
	return maps.Collect(leader.sessions.Deadlines()), true
}

// LocalDeadlines returns when each of this server's local sessions will expire.
func (c *Chain) LocalDeadlines() map[int64]time.Time { return maps.Collect(c.locals.Deadlines()) }

// Sessions returns the timeout of each session, in milliseconds.
func (s *State) Sessions() map[int64]int32 {
	type open struct {
		id        int64
		timeoutMs int32
	}
	timeouts := map[int64]int32{}
	for session := range base.UnderBriefLocks(s.RLocker(), func(yield func(open) bool) {
		s.tree.Sessions()(func(id int64, timeoutMs int32) bool { return yield(open{id, timeoutMs}) })
	}) {
		timeouts[session.id] = session.timeoutMs
	}
	return timeouts
}
