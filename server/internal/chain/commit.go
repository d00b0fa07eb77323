package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// commitScratch is the state of one hold of the write lock, kept to reuse its memory.
type commitScratch struct {
	outcome  tree.Outcome
	now      time.Time
	touched  []*Client
	watchers []*Client
	readers  map[acl.List]*auth.Readers // Of the long ACLs that events have met.
	event    []byte
	answered tally
	applied  int
	spent    int // Units, since readers were last let in.
	freed    int // Units of the window.

	// Those of the commit's transactions, and of its time, that its clients have been given.
	shared      int
	sharedUntil time.Time

	// applying is the transaction that readers must pass over, if any, and before the one before it.
	applying, before int64
}

// beginCommit takes the write lock, until endCommit.
func (c *Chain) beginCommit() {
	c.state.Lock()
	c.commit.now, c.commit.applied = clock.Now(), 0
	c.commit.sharedUntil, c.commit.shared = c.commit.now, 0
}

func (c *Chain) endCommit() {
	defer c.state.Unlock()
	c.commit.applying, c.commit.readers = 0, nil // The first is set only after a fault.
	c.noteCommit()
	c.endStep()
	if s := &c.commit; cap(s.outcome.Events) > maxIdleRing {
		s.outcome.Events, s.outcome.Stats = nil, nil
	}
}

// endStep sends what has been answered so far, and lets more in.
func (c *Chain) endStep() {
	s := &c.commit
	c.throttle.Count(-s.answered.requests)
	c.window.Add(-s.freed)
	c.meter.add(s.answered)
	c.shareCommit()
	c.loadRateQuotas()
	for _, client := range s.touched {
		client.windowUnits.Add(int32(-client.freed))
		client.touched, client.freed = false, 0
		client.out.Wake()
		client.answered.Send()
	}
	clear(s.touched)
	s.touched, s.answered, s.spent, s.freed = s.touched[:0], tally{}, 0, 0
}

// spend counts a commit's work, and lets readers in when there has been enough of it.
func (c *Chain) spend(units int) {
	if c.commit.spent += units; c.commit.spent >= commitUnits {
		c.amongReaders(c.betweenSteps)
	}
}

// amongReaders calls work, which must change nothing that a read uses.
func (c *Chain) amongReaders(work func()) {
	c.endStep()
	c.state.step.Unlock()
	defer c.state.step.Lock()
	work()
}

// apply reports whether the tree is now what x's author had. Readers pass over x until notifyClients has queued its events.
func (c *Chain) apply(x *txn.Txn) (agrees bool) {
	c.commit.applying, c.commit.before = x.Zxid, c.tree.Zxid()
	return c.state.apply(x, &c.commit.outcome)
}

// notifyClients reports a transaction that has just been applied: first to its
// watchers, and then to its author if that is connected here.
func (c *Chain) notifyClients(x *txn.Txn, author *Client) {
	c.noteApplied(x)
	c.changes.note(x, c.commit.outcome.Events)
	if c.state.Audit != nil {
		c.audit(x, author)
	}
	for i := range c.commit.outcome.Events {
		event := &c.commit.outcome.Events[i]
		c.listings.note(event)
		c.fire(event, x.Zxid)
	}
	c.commit.applying = 0
	if author != nil {
		if x.Code == proto.SessionMoved && !author.detached { // As in Apache, it gets no reply.
			c.disconnect(author.Session)
		}
		if !author.detached {
			author.answerWrite(author.waiting.front(), x, c.commit.outcome.Stats)
		}
		c.answerReads(author)
	}
	if x.Type == proto.OpCloseSession {
		c.disconnect(x.Session)
	} else if x.IsMove() {
		c.noteMove(x.Session)
	}
}

// releaseBarrier takes the oldest barrier from a queue, and lets its waiter go on. It is part of a commit.
func (c *Chain) releaseBarrier(barriers *fifo[barrier]) {
	b := *barriers.front()
	barriers.pop()
	switch client := b.client; {
	case client == nil:
		close(b.done)
	case client.waiting.front().syncs:
		if client.syncs--; !client.detached {
			client.answer(client.waiting.front(), cost{})
		}
		c.answerReads(client)
	case !client.detached: // A leader that is stopping has dropped the write before it.
		c.disconnect(client.Session)
	}
	c.spend(1)
}

func (c *Chain) fire(event *tree.Event, cause int64) {
	s := &c.commit
	s.watchers = c.watches.Fire(event.Type, event.Path, s.watchers[:0])
	if len(s.watchers) == 0 {
		if c.watches.Len() > 0 && len(s.outcome.Events) > commitUnits {
			c.spend(1)
		}
		return
	}
	c.writes.fired[event.Type].Add(len(s.watchers))
	s.event = proto.AppendEvent(s.event[:0], event.Type, event.Path)
	for _, client := range s.watchers {
		if c.spend(unitsOf(len(s.event))); client.detached || !c.mayHear(client, event.ACL) {
			continue
		}
		c.wake(client)
		s.answered.events++
		if !client.out.SendEvent(cause, s.event) {
			c.log.Warn("closing a connection that does not read its watch events", "session", zxid.Hex(client.Session))
			c.disconnect(client.Session)
		}
	}
	clear(s.watchers)
}

// wake has endCommit send what is queued for client.
func (c *Chain) wake(client *Client) {
	if !client.touched {
		client.touched = true
		c.commit.touched = append(c.commit.touched, client)
	}
}

// answerReads finishes a client's oldest request, and answers the reads just behind it.
func (c *Chain) answerReads(client *Client) {
	c.wake(client)
	for c.finish(client); client.waiting.len() > 0 && !client.waiting.front().waits(); c.finish(client) {
		read := client.waiting.front()
		client.deferredReads, client.deferredUnits = client.deferredReads-1, client.deferredUnits-read.heldUnits
		if read.promised > 0 {
			client.out.Promise(-read.promised)
		}
		if !client.detached {
			c.answerDeferred(client, read)
		}
	}
	if client.waiting.len() == 0 {
		client.largestWrite = 0
		client.waiting.trim(2 * maxDeferredReads)
	}
}

// answerDeferred cannot wait for memory. So a reply that others' writes have made much larger may cost its connection.
func (c *Chain) answerDeferred(client *Client, read *request) {
	defer client.forgetFound()
	cost := client.find(read)
	if cost.bytes > 2*read.promised+allowance && !client.out.fits(cost.bytes) {
		c.log.Warn("closing a connection: there is no memory for its replies; raise maxClientMemory", "session", zxid.Hex(client.Session))
		c.disconnect(client.Session)
		return
	}
	client.answer(read, cost)
	c.commit.spent += read.units() + min(cost.units(), sliceUnits)
}

func (c *Chain) finish(client *Client) {
	s, done := &c.commit, client.waiting.front()
	s.answered.merge(tallyOf(1, s.now.Sub(done.received)))
	client.activity.note(done, 1, c.tree.Zxid(), s.now)
	c.noteFinished(client, done)
	if done.waits() {
		s.freed, client.freed = s.freed+done.heldUnits, client.freed+done.heldUnits
	}
	if done.proposes {
		c.window.noteCommit(s.now.Sub(done.received) - done.held)
	}
	c.release(done)
	client.waiting.pop()
	client.queued.Add(-1)
}
