package member

import "github.com/paddock-zk/paddock/quorum/ensemble"

// Status returns the peer's state.
func (m *Member) Status() ensemble.Status { return m.peer.Status() }

// Observers describes the observers that learn from this member.
func (m *Member) Observers() []ensemble.Observer { return m.peer.Observers() }

// ResetObservers starts the counts of [Member.Observers] afresh.
func (m *Member) ResetObservers() { m.peer.ResetObservers() }

// ResetProposalSizes forgets those that [Member.Status] gives.
func (m *Member) ResetProposalSizes() { m.peer.ResetProposalSizes() }
