package zab

import (
	"iter"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// Observers yields the observers that are up to date. Their Traffic is left unset.
func (p *Peer) Observers() iter.Seq2[Link, ensemble.Observer] {
	return func(yield func(Link, ensemble.Observer) bool) {
		for _, h := range p.handlers {
			o := ensemble.Observer{ID: h.ID, Received: h.packets, Requests: h.requestPackets, LastZxid: p.history.applied}
			if h.Observer && h.stage == upToDate && !yield(h.link, o) {
				return
			}
		}
	}
}

// ResetObservers starts the counts of [Peer.Observers] afresh.
func (p *Peer) ResetObservers() {
	for _, h := range p.handlers {
		h.packets, h.requestPackets = 0, 0
	}
}

// proposalSizes are in bytes.
type proposalSizes struct{ last, least, most int }

var noProposals = proposalSizes{-1, -1, -1}

func (s *proposalSizes) note(size int) {
	if s.last < 0 {
		s.least = size
	}
	s.last, s.least, s.most = size, min(s.least, size), max(s.most, size)
}

// ResetProposalSizes resets the sizes that [Peer.Status] gives.
func (p *Peer) ResetProposalSizes() {
	if l := p.leader; l != nil {
		l.sizes = noProposals
	}
}

// Status returns the peer's state, except for OthersAreQuorum, which only the election knows.
func (p *Peer) Status() ensemble.Status {
	s := ensemble.Status{Membership: p.cfg.Membership(), Leader: wire.None, Source: wire.None, Phase: "election"}
	if p.term != nil {
		s.Role, s.Leader, s.Phase = p.term.role, p.term.leaderID, p.term.phase.String()
	}
	sizes := noProposals
	if p.leader != nil {
		sizes, s.PendingSyncs = p.leader.sizes, len(p.leader.syncs)
	} else if p.learner != nil {
		s.Source = p.learner.source
	}
	s.LastProposal, s.MinProposal, s.MaxProposal = sizes.last, sizes.least, sizes.most
	if p.master() != nil {
		p.countLearners(&s)
	}
	return s
}

func (p *Peer) countLearners(s *ensemble.Status) {
	for _, h := range p.handlers {
		if h.stage > awaitingInfo {
			s.Learners++
		}
		switch {
		case h.stage != upToDate:
		case h.Observer:
			s.SyncedObservers++
		case h.isVoter:
			s.SyncedFollowers++
		default:
			s.SyncedFollowers++ // Apache counts a non-voter both ways.
			s.SyncedNonVoters++
		}
	}
}
