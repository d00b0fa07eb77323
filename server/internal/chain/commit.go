package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// commitScratch is the state of one hold of the write lock, kept to reuse its memory.
type commitScratch struct {
	outcome  tree.Outcome
	now      time.Time
	touched  []*Client
	watchers []*Client
	event    []byte
	answered tally
	bytes    int
	applied  int
}

// beginCommit takes the write lock, until endCommit.
func (c *Chain) beginCommit() {
	c.state.Lock()
	c.commit.now, c.commit.answered, c.commit.bytes, c.commit.applied = clock.Now(), tally{}, 0, 0
}

func (c *Chain) endCommit() {
	defer c.state.Unlock()
	s := &c.commit
	c.noteCommit()
	c.throttle.Count(-s.answered.requests, -s.bytes)
	c.meter.add(s.answered)
	for _, client := range s.touched {
		client.touched = false
		client.out.Wake()
		client.progress.Send()
	}
	clear(s.touched)
	s.touched = s.touched[:0]
}

// notifyClients reports a transaction that has just been applied: first to its
// watchers, and then to its author if that is connected here.
func (c *Chain) notifyClients(x *txn.Txn, author *Client) {
	c.noteApplied(x)
	if c.state.Audit != nil {
		c.audit(x, author)
	}
	for _, event := range c.commit.outcome.Events {
		c.fire(event, x.Zxid)
	}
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
	}
}

// releaseBarrier takes the oldest barrier from a queue, and lets its waiter go on.
func (c *Chain) releaseBarrier(barriers *fifo[barrier]) {
	b := *barriers.front()
	barriers.pop()
	switch client := b.client; {
	case client == nil:
		close(b.done)
	case client.waiting.front().syncs:
		if client.syncs--; !client.detached {
			client.answer(client.waiting.front())
		}
		c.answerReads(client)
	case !client.detached: // A leader that is stopping has dropped the write before it.
		c.disconnect(client.Session)
	}
}

func (c *Chain) fire(event tree.Event, cause int64) {
	s := &c.commit
	s.watchers = c.watches.Fire(event.Type, event.Path, s.watchers[:0])
	if len(s.watchers) == 0 {
		return
	}
	c.writes.fired[event.Type].Add(len(s.watchers))
	s.event = proto.AppendEvent(s.event[:0], event.Type, event.Path)
	for _, client := range s.watchers {
		if client.detached || !client.who.May(event.ACL, acl.Read) {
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
		if client.deferredReads -= read.weight(); !client.detached {
			client.answer(read)
		}
	}
}

func (c *Chain) finish(client *Client) {
	s, done := &c.commit, client.waiting.front()
	s.answered.merge(tallyOf(1, s.now.Sub(done.received)))
	client.activity.note(done, 1, c.tree.Zxid(), s.now)
	c.noteFinished(client, done)
	s.bytes += done.size
	c.release(done)
	client.waiting.pop()
	client.queued.Add(-1)
}
