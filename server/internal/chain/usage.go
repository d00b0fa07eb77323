package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/ratelimit"
	"github.com/paddock-zk/paddock/server/internal/usage"
)

// This file counts what each client asks for, for "paddock top" and the rate quotas.
// A step is one hold of the state's lock: a slice of a burst, or a part of a commit.

// framingBytes are those of a request and its reply besides the request's payload and the reply's body.
const framingBytes = 4 + 4 + 16

// metering is a client's. Submit uses it under the state's read lock, and all others under its write lock.
type metering struct {
	meter     usage.Meter
	account   ratelimit.Account
	oldest    time.Time     // When the first request that this step answered was received.
	partSizes []int         // Of the reply to a multiRead, until it is counted.
	slowed    time.Duration // Only Submit uses it.
}

// Usage returns who has kept this server busy lately, as far as who may know. Q must be valid.
func (c *Chain) Usage(who *auth.Principal, q health.Query) health.Usage {
	u := c.usage.Report(q.Depth)
	u.Restrict(c.Viewer(who))
	u.Rank(q)
	return u
}

// Viewer says what who may see of any member's usage. It is for one request.
func (c *Chain) Viewer(who *auth.Principal) health.Viewer {
	return health.Viewer{IsSuper: who.IsSuper(), HidesPath: c.VisibleTo(who).HidesPath}
}

// beginMetering comes first in each slice.
func (c *Client) beginMetering() {
	c.account.Refresh(&c.chain.quotas.limiter, c.who)
	if c.slowed > 0 {
		c.meter.Slowed(c.slowed)
		c.slowed = 0
	}
}

func (c *Client) loggedIn() {
	c.account.LoggedIn(c.who)
	c.meter.LoggedIn(c.who)
}

// count notes the answer to a request, whose body has replyBytes.
func (c *Client) count(done *request, replyBytes int) {
	if done.keepsSession() {
		return
	}
	if c.meter.Cost() == 0 {
		c.oldest = done.received
	}
	if done.isExtended || c.speaksKeeper && done.Op == proto.OpMultiRead {
		c.countExtensions(done)
	}
	if len(done.Parts) == 0 {
		c.countOperation(done.Op, done.Path, done.size, replyBytes+framingBytes)
		return
	}
	rest, left := replyBytes+framingBytes, len(done.Parts)
	isMeasured := done.Op == proto.OpMultiRead && done.code == proto.OK
	for part, in := range done.Operations(done.size) {
		out := rest / left
		if isMeasured && left > 1 {
			out = c.partSizes[len(done.Parts)-left]
		}
		c.countOperation(done.Op, part.Path, in, out)
		rest, left = rest-out, left-1
	}
	c.partSizes = nil
}

func (c *Client) countOperation(op proto.Op, path string, in, out int) {
	c.meter.Count(op, path, in+out)
	if c.account.IsBound() {
		c.account.ChargeReply(path, out)
	}
}

// endMetering gives the client the time that was spent on it.
func (c *Client) endMetering(now time.Time, spent time.Duration) {
	if c.meter.Cost() == 0 && c.waiting.len() == 0 { // It has only kept its session.
		spent = 0
	}
	if c.meter.EndStep(now, max(spent, 0), now.Sub(c.oldest)); c.detached {
		c.meter.Flush(now)
	}
}

// shareCommit ends the step of each client that a commit has answered. Other members' clients have a share too.
func (c *Chain) shareCommit() {
	s := &c.commit
	if s.answered.requests == 0 {
		return
	}
	total := max(s.applied-s.shared-s.answered.requests, 0) * usage.RequestCost
	for _, client := range s.touched {
		total += client.meter.Cost()
	}
	now := time.Now()
	each := float64(now.Sub(s.sharedUntil)) / float64(total)
	s.sharedUntil, s.shared = now, s.applied
	for _, client := range s.touched {
		if cost := client.meter.Cost(); cost > 0 {
			client.endMetering(now, time.Duration(each*float64(cost)))
		}
	}
}
