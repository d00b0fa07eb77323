package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// While the server works on a connection's requests, or holds them back, it reads none of its
// pings. This file keeps that from costing the client its session.

// renewMeanwhile renews the session until c.isBusy is cleared.
func (c *Client) renewMeanwhile() {
	c.isBusy.Store(true)
	c.renewal.arm(c.Timeout / 4)
}

func (c *Client) renewIfBusy() {
	if !c.isBusy.Load() {
		return
	}
	interval := c.Timeout / 4
	if hasStoppedReading := c.out.sending.stalledFor() >= interval; !hasStoppedReading {
		c.touch()
	}
	c.renewal.arm(interval)
}

// pause holds the client back until ready, and reports false if the connection closes first. Meanwhile it answers
// the pings that it takes to be waiting unread, or the client would hang up. That also finds one that has gone.
//
// It sends none while commits stand still: the client of a server that has lost its leader does better to move.
func (c *Client) pause(ready <-chan struct{}) bool {
	pings := time.NewTicker(c.Timeout / 4)
	defer pings.Stop()
	for applied := c.chain.state.Applied(); ; applied = c.chain.state.Applied() {
		select {
		case <-ready:
			return true
		case <-c.out.Closed():
			return false
		case <-pings.C:
		}
		if c.chain.term().answers() && (c.chain.throttle.InFlight() == 0 || c.chain.state.Applied() != applied) {
			c.out.SendAhead(proto.ReplyHeader{Xid: proto.XidPing})
			c.out.Wake()
		}
	}
}
