package chain

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/security/sasl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/session"
)

// maxDeferredReads bounds the reads that wait behind a connection's writes.
// Commit answers them all at once, so this bounds that connection's replies.
const maxDeferredReads = 128

// Client is a connection that holds a session.
type Client struct {
	Session  int64
	Password session.Password
	Timeout  time.Duration

	chain    *Chain
	who      *auth.Principal
	out      *Outbox
	progress base.Signal  // Signalled when a commit answers something here.
	queued   atomic.Int32 // The length of waiting, for those without the lock.
	burst    []call       // Belongs to Submit, as does local.
	local    bool         // Only this chain knows the session.

	// These belong to Submit too.
	login     sasl.Challenge
	loginOver bool
	unvetted  bool // It may lack an identity that is required.
	renewal   renewal

	// Submit holds the state's read lock to touch these; all others the write lock.
	waiting       fifo[call] // Its front is always a write or a sync.
	syncs         int
	deferredReads int
	body          []byte
	activity      Activity
	ending        bool // Nothing after the last request will be answered.
	detached      bool
	touched       bool // The commit in hand has queued something here.
}

// call is a request on its way through the chain.
type call struct {
	proto.Request
	size     int
	received time.Time
	held     time.Duration // From received until it ran.
	code     proto.Code    // If not OK, the answer, whatever the tree holds.
	proposes bool
	syncs    bool
	last     bool // The connection ends after this reply.
	admitted bool // It holds a place in the throttle.
}

// waits reports whether the call's answer depends on what is in flight.
func (next *call) waits() bool { return next.proposes || next.syncs }

func anyWaits(calls []call) bool {
	for i := range calls {
		if calls[i].waits() {
			return true
		}
	}
	return false
}

// Queued returns how many of the client's requests wait for an answer.
func (c *Client) Queued() int { return int(c.queued.Load()) }

// Detach drops the client's watches. Its session lives on until it times out.
func (c *Client) Detach() {
	c.chain.state.Lock()
	defer c.chain.state.Unlock()
	c.chain.detach(c)
}

// Submit runs a burst of requests, each at least a header long. It waits only
// to hold the client back. peerGone reports whether the client has hung up.
//
// Once it returns false, the connection will close after its last reply.
func (c *Client) Submit(frames [][]byte, peerGone func() bool) bool {
	if c.local {
		c.chain.locals.Touch(c.Session, c.Timeout)
	} else {
		c.chain.route.touch(c)
	}
	calls := c.decode(frames)
	defer clear(calls)
	if c.chain.state.Audit != nil {
		defer c.renewWhileAuditStalls()()
		if !c.awaitAuditRoom(calls) {
			return false
		}
	}
	if !c.chain.throttle.Gated() {
		return c.runAll(calls)
	}
	for i := range calls {
		if !c.admit(&calls[i], peerGone) || !c.runAll(calls[i:i+1]) {
			return false
		}
	}
	return true
}

func (c *Client) decode(frames [][]byte) []call {
	c.burst = slices.Grow(c.burst[:0], len(frames))[:len(frames)]
	now := time.Now()
	for i, frame := range frames {
		next := &c.burst[i]
		next.size, next.received = len(frame), now
		switch err := next.Decode(frame); {
		case errors.Is(err, proto.ErrUnknownOp):
			next.code, next.last = proto.Unimplemented, true
		case err != nil:
			next.code, next.last = proto.MarshallingError, next.Op == proto.OpAuth
		case next.Op == proto.OpSASL:
			c.stepLogin(next)
		case next.Op == proto.OpCloseSession:
			next.last = true
		}
		next.syncs = next.Op == proto.OpSync && next.code == proto.OK
		if next.proposes = next.Op.IsWrite() && next.code != proto.Unimplemented; next.proposes && c.chain.forwards {
			screen(next)
		}
	}
	return c.burst
}

func (c *Client) admit(next *call, peerGone func() bool) bool {
	switch c.chain.throttle.Admit(throttleRequest{
		Received: next.received,
		Vital:    next.last || next.Op == proto.OpPing || next.Op == proto.OpAuth || next.Op == proto.OpSASL,
		Stale:    peerGone,
		Halted:   c.chain.halted,
	}) {
	case dropped:
		c.chain.metrics.StaleRequestsDropped.Add(1)
		c.out.Close()
		return false
	case throttled:
		c.chain.metrics.ThrottledOps.Add(1)
		next.code, next.proposes, next.syncs = proto.Throttled, false, false
	case admitted:
		next.admitted = true
	}
	return true
}

// runAll alternates between running calls and waiting for room to run more.
func (c *Client) runAll(calls []call) bool {
	for len(calls) > 0 {
		ran, why := c.run(calls)
		calls = calls[ran:]
		// A call that has not run may hold a place in the throttle, which must
		// not wait on this client's reading.
		if why.replied && !why.withheld || ran > 0 && c.out.Backlogged() {
			c.out.Flush()
		} else if why.replied {
			c.out.Wake()
		}
		if why.full {
			select {
			case <-c.progress:
			case <-c.out.Closed():
				why.over = true
			}
		}
		if why.over {
			for i := range calls {
				c.chain.release(&calls[i])
			}
			return false
		}
	}
	return true
}

// pause says why run returned.
type pause struct {
	replied  bool // Some call was answered at once.
	withheld bool // Replies may wait for the audit log, and the next ping must still be read.
	full     bool // A commit must make room.
	over     bool
}

// run starts as many calls as there is room for, under one hold of the locks.
func (c *Client) run(calls []call) (ran int, why pause) {
	chain := c.chain
	if anyWaits(calls) {
		defer chain.route.flush()
		chain.orderMu.Lock()
		defer chain.orderMu.Unlock()
	}
	chain.state.RLock()
	defer chain.state.RUnlock()
	if c.detached || chain.closed.Load() {
		chain.metrics.StaleRequests.Add(len(calls))
		return 0, pause{over: true}
	}

	var answered, waitingBytes int
	now := clock.Now()
	held := now.Sub(calls[0].received)
	for ; ran < len(calls) && !c.ending; ran++ {
		next := &calls[ran]
		if why.full = c.isFull(next); why.full || answered > 0 && c.out.Backlogged() {
			break
		}
		if c.unvetted || next.Op == proto.OpAuth || next.Op == proto.OpSASL {
			c.identify(next)
		}
		if c.local && next.waits() {
			c.screenLocal(next)
		}
		c.ending = next.last
		switch {
		case next.proposes:
			chain.route.write(c, next, now)
		case next.syncs && chain.route.raise(barrier{client: c, confirm: true}):
			c.syncs++
		case c.waiting.len() > 0:
			c.deferredReads += next.weight()
		default:
			c.answer(next)
			chain.release(next)
			answered++
			continue
		}
		next.held = held
		*c.waiting.push() = *next
		waitingBytes += next.size
	}
	if ran > answered {
		chain.throttle.Count(ran-answered, waitingBytes)
		c.queued.Add(int32(ran - answered))
		chain.notePrepared(calls[:ran], now, held)
	}
	if why.replied = answered > 0; why.replied {
		c.activity.note(&calls[answered-1], answered, chain.tree.Zxid(), now)
		chain.meter.addReads(answered, held, time.Since(calls[0].received))
		why.withheld = chain.state.Audit != nil && (c.waiting.len() > 0 || c.out.IsWithholding())
	}
	why.over = c.ending
	return ran, why
}

// isFull is never true of a client that waits for nothing, so none starves. A
// write waits for an earlier sync, whose answer its commit could overtake.
func (c *Client) isFull(next *call) bool {
	return c.waiting.len() > 0 &&
		(c.deferredReads >= maxDeferredReads || c.chain.throttle.Overloaded() || next.proposes && c.syncs > 0)
}

// weight is a read's share of maxDeferredReads.
func (next *call) weight() int {
	if next.Op == proto.OpMultiRead {
		return maxDeferredReads
	}
	return 1
}

func (c *Chain) release(done *call) {
	if done.admitted {
		c.throttle.Release()
	}
}
