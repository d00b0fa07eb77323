package port

import (
	"iter"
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
		activities = serving.Activities()
	}
	p.mu.Lock()
	list := make([]Detail, 0, len(p.conns))
	for c := range p.conns {
		list = append(list, c.detail(activities))
	}
	p.mu.Unlock()
	slices.SortFunc(list, func(a, b Detail) int { return a.Peer.Compare(b.Peer) })
	return list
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
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.conns {
		c.received.Store(0)
		c.sentBefore = c.out.Frames()
	}
}

// ResetStats starts [Port.Received] and the sizes of replies afresh.
func (p *Port) ResetStats() {
	p.received.Store(0)
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.conns {
		p.collect(c)
	}
	p.replies = chain.Traffic{}
}

// Browse is [Port.Details] without the sorting and the activities, so that it holds up no client for long.
func (p *Port) Browse() iter.Seq[Detail] {
	return base.UnderBriefLocks(&p.mu, func(yield func(Detail) bool) {
		for c := range p.conns {
			if !yield(c.detail(nil)) {
				return
			}
		}
	})
}
