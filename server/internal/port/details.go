package port

import (
	"iter"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// Detail describes one open connection in full.
type Detail struct {
	Peer           netip.AddrPort
	Secure         bool // It came to secureClientPort.
	Established    time.Time
	Queued         int
	Received, Sent int64

	Session int64 // 0 until it has one.
	// Timeout is the session's, or else the time that is allowed to open one.
	Timeout time.Duration
	chain.Activity
}

// Details lists the open connections, by address.
func (p *Port) Details() []Detail {
	var activities map[*chain.Client]chain.Activity
	if serving := p.Chain(); serving != nil {
		activities = maps.Collect(serving.Activities())
	}
	return slices.SortedFunc(p.browse(activities), func(a, b Detail) int { return a.Peer.Compare(b.Peer) })
}

// DetailOf describes the connection of a client, which may be nil, without its activity.
func (p *Port) DetailOf(client *chain.Client) (d Detail, isOpen bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.byClient[client]; c != nil {
		return c.detail(nil), true
	}
	return d, false
}

func (c *conn) detail(activities map[*chain.Client]chain.Activity) Detail {
	d := Detail{
		Peer: c.peer, Established: c.established, Received: c.received.Load(), Sent: c.out.Frames() - c.sentBefore,
		Timeout: c.port.cfg.Network.HandshakeTimeout, Activity: chain.NoActivity(),
	}
	if s, ok := c.stream.(*tlsStream); ok {
		d.Secure = s.required
	}
	if client := c.client.Load(); client != nil {
		d.Queued, d.Session, d.Timeout = client.Queued(), client.Session, client.Timeout
		if activity, ok := activities[client]; ok {
			d.Activity = activity
		}
	}
	return d
}

// ResetConnections starts each connection's figures afresh.
func (p *Port) ResetConnections() {
	if serving := p.Chain(); serving != nil {
		serving.ResetActivities()
	}
	p.visit(func(c *conn) {
		c.received.Store(0)
		c.sentBefore = c.out.Frames()
	})
}

// ResetStats starts [Port.Received] and the sizes of replies afresh.
func (p *Port) ResetStats() {
	p.received.Store(0)
	p.visit(p.collect)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replies = chain.Traffic{}
}

// Browse is [Port.Details] without the sorting and the activities, and so holds few at a time.
func (p *Port) Browse() iter.Seq[Detail] { return p.browse(nil) }

func (p *Port) browse(activities map[*chain.Client]chain.Activity) iter.Seq[Detail] {
	return base.UnderBriefLocks(&p.mu, func(yield func(Detail) bool) {
		for c := range p.conns {
			if !yield(c.detail(activities)) {
				return
			}
		}
	})
}

// visit calls do for each connection, and takes the lock anew for each call. The connection may just have closed.
func (p *Port) visit(do func(*conn)) {
	for c := range base.UnderBriefLocks(&p.mu, maps.Keys(p.conns)) {
		p.mu.Lock()
		do(c)
		p.mu.Unlock()
	}
}
