package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/ratequota"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/ratelimit"
)

// This file holds back the requests of a client that is over a rate quota.

// rateQuotas follows the znode. All but its limiter needs the state's lock.
type rateQuotas struct {
	limiter          ratelimit.Limiter
	mzxid            int64 // Zero if there is no znode.
	inForce, ignored int
}

// loadRateQuotas must follow each change of the tree.
func (c *Chain) loadRateQuotas() {
	if c.commit.applying != 0 { // A multi's later part may change the znode again.
		return
	}
	var n tree.Node
	if c.tree.Load(ratequota.Path, &n); n.Mzxid == c.quotas.mzxid {
		return
	}
	list, err := ratequota.Decode(n.Data)
	if err != nil {
		list.Ignored = []error{err}
	}
	c.quotas.mzxid, c.quotas.inForce, c.quotas.ignored = n.Mzxid, len(list.Quotas), len(list.Ignored)
	c.quotas.limiter.Set(list.Quotas)
	c.log.Info("read the rate quotas", "quotas", len(list.Quotas))
	if list.Ignored != nil {
		c.log.Warn("ignoring what is no rate quota; see 'paddock rate list'", "ignored", len(list.Ignored), "first", list.Ignored[0])
	}
}

func (c *Chain) reportRateQuotas(r *metrics.Reading) {
	c.state.RLock()
	defer c.state.RUnlock()
	r.Gauge("rate_quotas", int64(c.quotas.inForce))
	r.Gauge("rate_quotas_ignored", int64(c.quotas.ignored))
}

// keepsSession is true of the requests that only keep or end a session. They are neither slowed nor counted.
func (next *request) keepsSession() bool {
	return next.Op == proto.OpPing || next.Op == proto.OpAuth || next.Op == proto.OpSASL || next.Op == proto.OpCloseSession
}

// isOverQuota charges a request that is about to run. If it is true, awaitQuota must follow, outside the locks.
func (c *Client) isOverQuota(next *request) bool {
	if !c.account.IsBound() || next.paid || next.keepsSession() {
		return false
	}
	next.paid = c.account.Admit(&next.Request, next.size)
	return !next.paid
}

// payUnread has a large request wait for its quotas in the socket, where it takes none of the memory that others need.
func (c *Client) payUnread(header []byte, size int) bool {
	var next request
	for !c.prepay(&next, header, size) {
		if !c.awaitQuota(&next) {
			return false
		}
	}
	return true
}

func (c *Client) prepay(next *request, header []byte, size int) (isItsTurn bool) {
	c.chain.state.step.RLock()
	defer c.chain.state.step.RUnlock()
	if c.beginMetering(); !c.account.IsBound() {
		return true
	}
	_ = next.Decode(header) // It is cut short, but most often after its path.
	return next.keepsSession() || c.account.Prepay(&next.Request, size)
}

// awaitQuota reports false if the connection or the session ends first.
func (c *Client) awaitQuota(next *request) bool {
	c.chain.release(next) // Others must not wait for its place in the throttle.
	began := time.Now()
	c.chain.metrics.RateQuotaWaits.Add(1)
	isOpen := c.account.Wait(c.pause)
	now := time.Now()
	c.slowed += now.Sub(began)
	c.chain.metrics.RateQuotaWaitTime.Observe(now.Sub(began))
	// The wait is no latency of the server's, nor a reason to answer Throttled.
	for i := range c.burst {
		c.burst[i].received = now
	}
	return isOpen && c.renewOrEnd()
}
