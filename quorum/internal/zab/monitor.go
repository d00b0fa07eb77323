package zab

import (
	"iter"

	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// received counts what a learner has sent.
type received struct{ packets, requests int64 }

func (r *received) count(packet *wire.Packet) {
	if r.packets++; packet.Type == wire.Request {
		r.requests++
	}
}

// Observers yields those that are up to date, with all but their Traffic.
func (p *Peer) Observers() iter.Seq2[Link, ensemble.Observer] {
	return func(yield func(Link, ensemble.Observer) bool) {
		for _, h := range p.handlers {
			o := ensemble.Observer{ID: h.ID, Received: h.received.packets, Requests: h.received.requests, LastZxid: p.history.applied}
			if h.Observer && h.stage == upToDate && !yield(h.link, o) {
				return
			}
		}
	}
}

// ResetObservers starts the counts of [Peer.Observers] afresh.
func (p *Peer) ResetObservers() {
	for _, h := range p.handlers {
		h.received = received{}
	}
}

// ResetProposalSizes forgets those that [Peer.Status] gives.
func (p *Peer) ResetProposalSizes() {
	if l := p.leader; l != nil {
		l.lastProposal, l.minProposal, l.maxProposal = -1, -1, -1
	}
}
