package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file runs a burst, a slice at a time. Before each it waits for what that needs:
// memory for its reply, a place in the window if it writes, or else a turn if it is heavy.

// maxDeferredReads bounds the reads that wait behind a connection's writes, since a commit answers them all at once.
const maxDeferredReads = 128

// cachedNodes is about how many znodes stay in a processor's own cache, unless another is changing them.
const cachedNodes = 10_000

// obstacle is what keeps a slice's next request from running.
type obstacle int

const (
	none        obstacle = iota
	ownRequests          // A commit must answer some of those that wait.
	noMemory             // Its reply must be reserved.
	halfApplied          // It must wait for the end of a transaction.
	overQuota            // It must wait for a rate quota.
	noLeader             // It must wait for the next term.
	over                 // The connection is to close.
)

// progress is what a slice has done.
type progress struct {
	ran, answered     int
	units, writeUnits int
	obstacle          obstacle
	wanted            int  // The size of the reply that had no memory.
	replied           bool // Something was queued.
	isLong            bool // A reply is being encoded.

	room, promised int // Of the outbox, in bytes.
}

// runAll reports false if the connection is to close.
func (c *Client) runAll(burst []request) bool {
	var spent int
	var seesWhole bool
	defer c.endSurvey()
	for last := none; last != over; {
		if len(burst) == 0 {
			return true
		}
		if burst[0].isUnweighed {
			c.chain.weighRemovals(&burst[0])
		}
		if burst[0].needsSurvey() && !c.advanceSurvey(&burst[0]) {
			break
		}
		s := firstSlice(burst)
		done := c.runSlice(s, spent+s.units > lightUnits, seesWhole)
		if done.ran > 0 {
			c.endSurvey()
		}
		burst, last, spent = burst[done.ran:], done.obstacle, spent+done.units
		seesWhole = last == halfApplied || seesWhole && done.ran == 0
		switch last {
		case ownRequests:
			if !c.pause(c.answered) {
				last = over
			}
		case noLeader:
			if !c.awaitTerm() {
				last = over
			}
		case overQuota:
			if !c.awaitQuota(&burst[0]) {
				last = over
			}
		case noMemory:
			c.chain.release(&burst[0]) // Its place in the throttle must not wait on this client's reading.
			if !c.reserveReply(done.wanted) {
				last = over
			}
		}
	}
	for i := range burst {
		c.chain.release(&burst[i])
	}
	return false
}

func (c *Client) runSlice(s slice, isHeavy, seesWhole bool) progress {
	defer c.releaseReply()
	defer c.endTurn()
	if s.waits() && !c.enterWindow(s.writeUnits) || isHeavy && !s.waits() && !c.takeTurn(s.units) {
		return progress{obstacle: over}
	}
	maxUnits := lightUnits
	if isHeavy || s.waits() {
		maxUnits = sliceUnits
	}
	done := c.runLocked(s, maxUnits, seesWhole)
	c.windowAccount.Charge(done.writeUnits)
	c.turnsAccount.Charge(done.units - done.writeUnits)
	if done.writeUnits != s.writeUnits {
		c.chain.window.Add(done.writeUnits - s.writeUnits)
	}
	if done.isLong {
		c.endTurn()
	}
	// Replies may wait for the audit log, and the next ping must still be read.
	mayBeWithheld := c.chain.state.Audit != nil && (c.Queued() > 0 || c.out.IsWithholding())
	if done.replied && !mayBeWithheld || done.ran > 0 && c.out.Room() < 0 {
		c.out.Flush()
	} else if done.replied {
		c.out.Wake()
	}
	return done
}

// runLocked takes the lock that lets it in during a commit only for reads that are soon over.
func (c *Client) runLocked(s slice, maxUnits int, seesWhole bool) (done progress) {
	chain := c.chain.term()
	if s.waits() {
		defer chain.route.flush()
		chain.orderMu.Lock()
		defer chain.orderMu.Unlock()
	}
	lock := &chain.state.step
	if s.waits() || seesWhole || s.units > sliceUnits {
		lock = &chain.state.whole
	}
	lock.RLock()
	defer lock.RUnlock()
	if c.detached {
		chain.metrics.StaleRequests.Add(len(s.requests))
		return progress{obstacle: over}
	} else if !chain.answers() {
		return progress{obstacle: noLeader}
	}

	now := clock.Now()
	held := now.Sub(s.requests[0].received)
	done.room = c.out.Room()
	mayMiss := s.waits() && !chain.isLearner() || chain.tree.Size().Nodes > cachedNodes
	c.beginMetering()
	for done.ran < len(s.requests) && done.units <= maxUnits && !c.ending {
		if mayMiss {
			chain.tree.Prefetch(done.ran, len(s.requests), func(i int) string { return s.requests[i].Path })
		}
		if !c.start(&s.requests[done.ran], now, held, &done) {
			break
		}
		done.units += c.account.TakeReached() * namesPerLoad / namesPerUnit
	}
	if s.waits() {
		chain.route.handOver()
	}
	if waiting := done.ran - done.answered; waiting > 0 {
		chain.throttle.Count(waiting)
		c.queued.Add(int32(waiting))
		c.windowUnits.Add(int32(done.writeUnits))
		chain.notePrepared(s.requests[:done.ran], now, held)
	}
	if done.promised > 0 {
		c.out.Promise(done.promised)
	}
	latency := time.Since(s.requests[0].received)
	c.endMetering(s.requests[0].received.Add(latency), latency-held)
	if done.answered > 0 {
		c.activity.note(&s.requests[done.answered-1], done.answered, chain.shownZxid(), now)
		chain.meter.addReads(done.answered, held, latency)
	}
	if c.ending {
		done.obstacle = over
	}
	return done
}

// start answers a request or has it wait, and reports whether it did either.
func (c *Client) start(next *request, now time.Time, held time.Duration, done *progress) bool {
	chain := c.chain.term()
	switch {
	case c.isFull(next):
		done.obstacle = ownRequests
		return false
	case chain.commit.applying != 0 && c.waiting.len() == 0 && chain.mustSeeWhole(next):
		done.obstacle = halfApplied
		return false
	case c.isOverQuota(next):
		done.obstacle = overQuota
		return false
	}
	if next.proposes || next.Op == proto.OpMultiRead && !next.needsSurvey() {
		if c.weighACLs(next); next.needsSurvey() {
			return false
		}
	}
	if c.mayLackLogin || next.logsIn() {
		c.authenticate(next)
	}
	if !c.hasBegun && !next.keepsSession() {
		c.begin(next)
	}
	if next.proposes && chain.isLearner() {
		c.refuseBeforeForwarding(next)
	}
	if c.local.Load() && next.waits() {
		c.checkLocalWrite(next)
	}
	switch {
	case next.proposes:
		chain.route.write(c, next, now)
		c.largestWrite = max(c.largestWrite, next.size)
	case next.syncs && chain.route.addBarrier(barrier{client: c, confirm: true}):
		c.syncs++
	case c.waiting.len() > 0:
		if !c.deferRead(next, done) {
			done.obstacle = ownRequests
			return false
		}
	default:
		return c.startRead(next, done)
	}
	if next.waits() {
		next.heldUnits = next.units()
		done.writeUnits += next.heldUnits
	}
	next.held, c.ending = held, next.last
	*c.waiting.push() = *next
	done.ran, done.units = done.ran+1, done.units+next.units()
	return true
}

// isFull is never true of a client that waits for nothing, so none starves. A
// write waits for an earlier sync, whose answer its commit could overtake. A login
// waits for earlier writes, which must have the same author if they are proposed again.
func (c *Client) isFull(next *request) bool {
	return c.waiting.len() > 0 &&
		(c.deferredReads >= maxDeferredReads || c.chain.throttle.Overloaded() || next.proposes && c.syncs > 0 || next.logsIn())
}

// startRead answers, unless there is no room for that.
func (c *Client) startRead(read *request, done *progress) bool {
	if read.Watches != nil && read.code == proto.OK && !c.restoreWatches(read.Watches) {
		done.units, done.replied = done.units+sliceUnits, true
		return false
	}
	defer c.forgetFound()
	cost := c.find(read)
	if cost.bytes > max(done.room, 0) {
		if done.ran > 0 {
			return false
		}
		// A reply may have grown a little while its memory was waited for.
		if cost.bytes > max(allowance, 2*c.out.forReply.size) {
			done.obstacle, done.wanted = noMemory, cost.bytes
			return false
		}
	}
	c.answer(read, cost)
	c.chain.release(read)
	c.ending = read.last
	done.ran, done.answered, done.replied = done.ran+1, done.answered+1, true
	done.units, done.room, done.isLong = done.units+read.units()+cost.units(), done.room-cost.bytes, cost.isLong()
	return true
}

// deferRead leaves a read to the commit of the write before it, if it is small enough for that.
func (c *Client) deferRead(read *request, done *progress) bool {
	if read.Op == proto.OpMultiRead || read.Watches != nil {
		return false
	}
	cost := c.find(read)
	c.forgetFound()
	if cost.bytes > 0 { // It may be about to read what the connection has written.
		read.promised = max(cost.bytes, c.largestWrite)
	}
	read.heldUnits = read.units() + cost.units()
	if read.promised > max(done.room, 0) || c.deferredUnits+read.heldUnits > sliceUnits {
		return false
	}
	c.deferredReads, c.deferredUnits = c.deferredReads+1, c.deferredUnits+read.heldUnits
	done.room, done.promised = done.room-read.promised, done.promised+read.promised
	return true
}

// release gives up a request's place in the throttle, if it has one.
func (c *Chain) release(done *request) {
	if done.admitted {
		done.admitted = false
		c.throttle.Release()
	}
}
