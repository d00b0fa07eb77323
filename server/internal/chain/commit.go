package chain

import (
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/jute"
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/internal/zxid"
)

// commitScratch is the state of one call of Commit, kept to reuse its memory.
type commitScratch struct {
	outcome  tree.Outcome
	now      time.Time
	touched  []*Client
	watchers []*Client
	event    []byte
	answered tally
	bytes    int
}

// Commit applies every proposal up to last, and answers those who waited for
// them. It fails only on a bug, after which nothing more may be committed.
func (c *Chain) Commit(last int64) error {
	c.state.Lock()
	defer c.state.Unlock()
	s := &c.commit
	s.now, s.answered, s.bytes = time.Now(), tally{}, 0
	for c.proposals.len() > 0 && c.proposals.front().txn.Zxid <= last {
		if err := c.apply(c.proposals.front()); err != nil {
			return err
		}
		c.proposals.pop()
	}
	c.throttle.Count(-s.answered.requests, -s.bytes)
	c.meter.add(s.answered)
	for ; c.waiters.len() > 0 && c.waiters.front().zxid <= last; c.waiters.pop() {
		close(c.waiters.front().done)
	}
	for _, client := range s.touched {
		client.touched = false
		client.out.Wake()
		select {
		case client.progress <- struct{}{}:
		default:
		}
	}
	clear(s.touched)
	s.touched = s.touched[:0]
	return nil
}

func (c *Chain) apply(p *proposal) error {
	x, outcome := &p.txn, &c.commit.outcome
	c.tree.Apply(x, outcome)
	if x.HasDigest && x.Digest != c.tree.Digest() {
		return fmt.Errorf("transaction %s did not do what was proposed (tree digest %#x, not %#x): "+
			"this is a bug or failing memory; a restart rebuilds the tree from the log",
			zxid.Hex(x.Zxid), c.tree.Digest(), x.Digest)
	}
	// A client may reconnect with this zxid as soon as anything shows it.
	c.committed.Store(x.Zxid)
	for _, event := range outcome.Events {
		c.fire(event, x.Zxid)
	}
	if p.client != nil {
		c.answerWaiting(p.client, x)
	}
	if x.Type == proto.OpCloseSession {
		c.disconnect(x.Session)
	}
	return nil
}

func (c *Chain) fire(event tree.Event, cause int64) {
	s := &c.commit
	s.watchers = c.watches.Fire(event.Type, event.Path, s.watchers[:0])
	if len(s.watchers) == 0 {
		return
	}
	s.event = proto.AppendEvent(s.event[:0], event.Type, event.Path)
	for _, client := range s.watchers {
		if client.detached || !client.who.May(event.ACL, acl.Read) {
			continue
		}
		c.touch(client)
		s.answered.events++
		if !client.out.SendEvent(cause, s.event) {
			c.log.Warn("closing a connection that does not read its watch events", "session", zxid.Hex(client.Session))
			c.disconnect(client.Session)
		}
	}
	clear(s.watchers)
}

func (c *Chain) touch(client *Client) {
	if !client.touched {
		client.touched = true
		c.commit.touched = append(c.commit.touched, client)
	}
}

// answerWaiting answers a client's oldest write, and the reads just behind it.
func (c *Chain) answerWaiting(client *Client, x *txn.Txn) {
	c.touch(client)
	if !client.detached {
		client.answerWrite(client.waiting.front(), x, c.commit.outcome.Stats)
	}
	for c.retire(client); client.waiting.len() > 0 && !client.waiting.front().proposes; c.retire(client) {
		read := client.waiting.front()
		if client.deferredReads -= read.weight(); !client.detached {
			client.answer(read)
		}
	}
}

func (c *Chain) retire(client *Client) {
	s, done := &c.commit, client.waiting.front()
	s.answered.merge(tallyOf(1, s.now.Sub(done.received)))
	s.bytes += done.size
	c.release(done)
	client.waiting.pop()
	client.queued.Add(-1)
}

func (c *Client) answerWrite(write *call, x *txn.Txn, stats []proto.Stat) {
	b := c.body[:0]
	switch x.Type {
	case proto.OpError, proto.OpCloseSession:
	case proto.OpMulti:
		failed := x.Failed()
		for i := range x.Parts {
			if failed {
				b = proto.AppendMultiError(b, x.Parts[i].Code)
				continue
			}
			op := write.Parts[i].Op
			if op == proto.OpCreateContainer || op == proto.OpCreateTTL {
				op = proto.OpCreate2
			}
			b = appendResult(proto.MultiHeader{Op: op}.Append(b), op, &x.Parts[i], &stats[i])
		}
		b = proto.MultiEnd.Append(b)
	default:
		b = appendResult(b, write.Op, &x.Change, &stats[0])
	}
	c.send(proto.ReplyHeader{Xid: write.Xid, Zxid: x.Zxid, Code: x.Code}, b)
}

func appendResult(b []byte, op proto.Op, change *txn.Change, stat *proto.Stat) []byte {
	if op.IsCreate() {
		b = jute.AppendText(b, change.Path)
	}
	switch op {
	case proto.OpCreate, proto.OpDelete, proto.OpDeleteContainer, proto.OpCheck:
		return b
	}
	return stat.Append(b)
}
