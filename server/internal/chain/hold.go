package chain

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file keeps connections through a change of leader.
//
// What survives of a term's proposals is a prefix, so the writes in flight that the next history has are the
// oldest of them. [Chain.Apply] answers those as it would on a learner, and the rest can be proposed again.
// Each move of a session is in the history too, so a connection that is still held by then is its session's newest.

// hold lasts from the end of a term until a later one answers clients. It needs the write lock.
type hold struct {
	epoch         int64 // That of the last term that answered.
	stranded      []*Client
	resumed       chan struct{} // It never closes if the chain halts instead.
	isWithholding bool
}

// Hold ends the term, and keeps its connections waiting for the next. None waits past a third of its session's
// timeout after inTouch, when the leader could last be reached, so its client learns of the trouble before its locks go.
func (t *Term) Hold(inTouch time.Time) {
	t.end()
	t.state.Lock()
	defer t.state.Unlock()
	if t.hold.Load() != nil { // This term never answered.
		return
	}
	h := &hold{epoch: t.epoch, resumed: make(chan struct{})}
	t.hold.Store(h)
	t.route.strand(h)
	for _, client := range t.clients {
		if !client.mayBeHeld {
			t.letGo(client)
		}
	}
	go t.limitHold(h, inTouch, slices.Collect(maps.Values(t.clients)))
}

func (c *Chain) limitHold(h *hold, inTouch time.Time, held []*Client) {
	slices.SortFunc(held, func(a, b *Client) int { return cmp.Compare(a.Timeout, b.Timeout) })
	for _, client := range held {
		select {
		case <-time.After(time.Until(inTouch.Add(client.Timeout / 3))):
			c.giveUp(h, client)
		case <-h.resumed:
			return
		case <-c.halted:
			return
		}
	}
}

func (h *hold) strandSyncs(barriers *fifo[barrier]) {
	for ; barriers.len() > 0; barriers.pop() {
		if client := barriers.front().client; client != nil {
			h.stranded = append(h.stranded, client)
		}
	}
}

func (c *Chain) giveUp(h *hold, client *Client) {
	c.state.Lock()
	defer c.state.Unlock()
	if c.hold.Load() == h && !client.detached {
		c.letGo(client)
	}
}

// letGo is disconnect, but sends nothing that is withheld for the next term.
func (c *Chain) letGo(client *Client) {
	c.disconnect(client.Session)
	if h := c.hold.Load(); h != nil {
		if c.metrics.HeldConnectionsClosed.Add(1); h.isWithholding {
			client.out.Close()
		}
	}
}

// withholdWhileHeld comes before a commit. A new leader applies its history before it knows that a bucket which writes wait for has that.
func (c *Chain) withholdWhileHeld() {
	if h := c.hold.Load(); h != nil && !h.isWithholding {
		h.isWithholding = true
		for _, client := range c.clients {
			client.out.withholdUntil(h.resumed)
		}
	}
}

// awaitTerm answers no ping meanwhile. It reports false if the connection closes first.
func (c *Client) awaitTerm() bool {
	select {
	case <-c.answered:
		return true
	case <-c.out.Closed():
		return false
	}
}

// Resume lets the term answer the connections that were held, once all history before it has been applied.
func (t *Term) Resume() {
	defer t.route.flush()
	t.orderMu.Lock()
	defer t.orderMu.Unlock()
	t.beginCommit()
	defer t.endCommit()
	h := t.hold.Load()
	if h == nil || t.isClosed() {
		return
	}
	// The same leader takes an observer's sessions for those of its last master.
	if t.epoch == h.epoch && t.role == ensemble.Observing && t.cfg.Ensemble.ObserverMasterPort != 0 {
		for _, client := range t.clients {
			t.letGo(client)
		}
	}
	for ; t.forwarded.len() > 0; t.forwarded.pop() {
		h.stranded = append(h.stranded, *t.forwarded.front())
	}
	isDone := map[*Client]bool{}
	for _, client := range h.stranded {
		if !isDone[client] {
			isDone[client] = true
			t.settle(client, t.epoch > h.epoch)
		}
	}
	t.route.handOver()
	for _, client := range t.clients {
		client.touch() // Its last renewals may have been lost with the link.
		client.out.withholdUntil(nil)
		t.wake(client)
	}
	t.metrics.HeldConnections.Add(len(t.clients))
	t.window.forgetFastest()
	t.hold.Store(nil)
	close(h.resumed)
}

// settle sends on again what a client still waits for, or else ends its connection. A leader
// that has outlasted this server's link to it may yet propose what it was sent before.
func (t *Term) settle(client *Client, isNewLeader bool) {
	maySend := !client.detached && (client.local.Load() || t.tree.HasSession(client.Session))
	for i := range client.waiting.len() {
		if next := client.waiting.at(i); next.proposes && (!isNewLeader || next.code != proto.OK) {
			maySend = false
		}
	}
	if !maySend {
		if !isNewLeader && client.local.Load() { // That leader cannot tell a local session's late writes from its next.
			t.locals.Forget(client.Session)
		}
		if !client.detached {
			t.metrics.HeldConnectionsClosed.Add(1)
			t.disconnect(client.Session)
		}
		for client.waiting.len() > 0 {
			t.answerReads(client)
		}
		return
	}
	for i := range client.waiting.len() {
		if next := client.waiting.at(i); next.proposes {
			t.metrics.WritesProposedAgain.Add(1)
			t.route.write(client, next, t.commit.now)
		} else if next.syncs {
			t.route.addBarrier(barrier{client: client, confirm: true})
		}
	}
}
