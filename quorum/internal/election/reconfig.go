package election

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// appointmentTime is how long the others have to show that they follow a leader that the last one named.
const appointmentTime = time.Second

// SetMembers changes who votes. A pending membership plays no part in an
// election: Zab asks its quorum for their promises.
func (e *Election) SetMembers(m ensemble.Membership) {
	e.cfg.Members, e.cfg.Version, e.members = m.Members, m.Version, m.Text()
	e.contacts = slices.DeleteFunc(e.contacts, func(c *contact) bool {
		_, isMember := m.Find(c.id)
		return !isMember && !c.reachable
	})
	for _, member := range m.Members {
		if member.ID != e.cfg.ID {
			e.contact(member.ID)
		}
	}
	for _, c := range e.contacts {
		c.isVoter = m.IsVoter(c.id)
	}
	if e.state.Serving {
		e.announce()
	}
}

func (e *Election) hearMembers(text []byte) {
	if !e.cfg.Reconfigurable || len(text) == 0 || string(text) == e.members {
		return
	}
	m, err := ensemble.ParseMembership(string(text))
	if err != nil {
		e.logger.Warn("cannot read another server's membership", "error", err)
		return
	}
	e.Hear(m)
}

// Hear records a membership that has been committed.
func (e *Election) Hear(m ensemble.Membership) {
	if m.Version > e.heard.Version {
		e.heard = m
	}
}

// LatestMembers returns the latest membership that has been heard of.
func (e *Election) LatestMembers() ensemble.Membership { return e.heard }

// Appoint ends a search with no vote, when a reconfig or a hand-over has named
// the next leader. It reports false if this peer may not take that on trust.
func (e *Election) Appoint(leader int64) bool {
	if e.state.Trust != ensemble.Intact {
		return false
	}
	e.state.Vote = wire.Vote{Leader: leader, Zxid: e.state.Last, Epoch: e.state.CurrentEpoch}
	e.decideAt, e.resendAt, e.appointedUntil = never, never, e.now+appointmentTime
	e.announce()
	return true
}
