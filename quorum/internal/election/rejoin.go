package election

import (
	"math"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// This file brings back a peer that has lost its disk.

// nobody is the leader in the vote of a peer that cannot lead.
const nobody = math.MinInt64

// Describe says which history the peer belongs to.
func (e *Election) Describe(lineage ensemble.Lineage) {
	if e.state.Lineage != lineage {
		e.state.Lineage = lineage
		e.broadcast()
	}
}

// Reset says that the disk has been replaced.
func (e *Election) Reset(stored ensemble.Stored) {
	e.state.Lineage, e.state.Claim, e.minVote, e.mayBegin = stored.Lineage, 0, nil, false
	e.isHeld, e.isForking = stored.Preloads, stored.IsForking
}

// Release ends the wait that [ensemble.Stored.Preloads] asked for.
func (e *Election) Release() { e.isHeld = false }

// Abstains reports whether no quorum may count this peer. A founder does not help
// a leader that is behind it: that one would take an epoch above the fork's, and so undo it.
func (e *Election) Abstains() bool {
	return e.state.Abstains || e.state.Trust == ensemble.Founding && e.own.Beats(e.state.Vote)
}

// HearsOfHistory reports whether some voter has a history, or knows of one.
func (e *Election) HearsOfHistory() bool {
	return slices.ContainsFunc(e.contacts, (*contact).hasHistory)
}

// hasHistory counts an epoch as a history. That cannot block a first boot, as an epoch
// is current only once a quorum has accepted it, and so is blank no more.
func (c *contact) hasHistory() bool {
	// A voter without weight votes for nobody, so only its report tells.
	return c.isVoter && (c.latest.Zxid > 0 || c.latest.Epoch > 0 || c.latest.Last > 0 || c.latest.Trust == ensemble.Recovering)
}

// hasOtherHistory reports whether c belongs to another history than this peer.
func (e *Election) hasOtherHistory(c *contact) bool { return e.excludes(c.latest) }

// excludes lets any histories vote together for a founder, whose history is to replace them all.
func (e *Election) excludes(other wire.Notification) bool {
	if e.state.HistoryID.Excludes(other.HistoryID) && e.cfg.Members.IsVoter(e.cfg.ID) {
		if l := e.find(other.Leader); l == nil || l.latest.Trust != ensemble.Founding {
			return true
		}
	}
	return e.state.Excludes(other.Lineage)
}

// ownVote returns the peer's first vote in a round, and whether it abstains.
func (e *Election) ownVote() (_ wire.Vote, abstains bool) {
	lowest := wire.Vote{Leader: nobody, Zxid: math.MinInt64, Epoch: math.MinInt64}
	switch at := e.state.Position; {
	case e.cfg.Self().Observer:
		return lowest, false
	case at.Trust == ensemble.Recovering && e.minVote != nil:
		return *e.minVote, false
	case at.Trust == ensemble.Recovering || at.Trust == ensemble.Empty || at.Trust == ensemble.Fresh && !e.mayBegin:
		return wire.Vote{Leader: e.cfg.ID, Zxid: wire.None, Epoch: wire.None}, true
	case !e.cfg.Members.CanLead(e.cfg.ID) && at.Trust != ensemble.Founding: // No other has a founder's history, whatever its weight.
		return lowest, false
	default:
		return wire.Vote{Leader: e.cfg.ID, Zxid: at.Last, Epoch: at.CurrentEpoch}, false
	}
}

// regainVote ends an abstention that has lost its reason.
func (e *Election) regainVote() {
	switch {
	case !e.state.Abstains || e.state.Claim != 0 || slices.ContainsFunc(e.contacts, (*contact).claims):
		// A claim to fork holds only while we abstain.
	case e.state.Trust == ensemble.Recovering:
		e.findFounder()
	case e.state.Trust == ensemble.Fresh && !slices.ContainsFunc(e.contacts, (*contact).mayHaveHistory):
		e.mayBegin = true
		e.Look(e.state.Position)
	}
}

// mayHaveHistory counts a voter that is out of reach, since a quorum of wiped peers
// looks just like a first start, and one whose log may have grown since its vote.
func (c *contact) mayHaveHistory() bool {
	return c.isVoter && (!c.hasSpoken || c.latest.Role != ensemble.Looking) || c.hasHistory()
}

// findFounder lets a recovering peer vote again. A founder that was still looking
// after this process began proves that no earlier life of this peer acknowledged
// any of its history. So the peer merely lags, and may back any that has that history.
func (e *Election) findFounder() {
	for _, c := range e.contacts {
		if c.isVoter && c.latest.Trust == ensemble.Founding && c.latest.Role == ensemble.Looking && !e.hasOtherHistory(c) {
			e.minVote = &wire.Vote{Leader: nobody, Zxid: c.latest.Last, Epoch: c.latest.CurrentEpoch}
			e.Look(e.state.Position)
			return
		}
	}
}

// isEstablished reports whether a quorum of the other voters serves under l.
// Apache gives a settled vote the new epoch once its peer has synced.
func (e *Election) isEstablished(l *contact) bool {
	return e.isQuorum(false, func(c *contact) bool {
		return e.backs(c, l.id, l.latest.Round) && c.latest.Role != ensemble.Looking &&
			c.latest.Epoch == l.latest.Epoch && (c.latest.Serving || !c.latest.Paddock)
	})
}

// mayFollow reports whether a peer that abstains may follow l. Before it lost its
// disk it may have promised a later epoch to a leader that is still gathering
// promises. So each voter must show that it is no such leader, or that must lapse.
func (e *Election) mayFollow(l *contact) bool {
	mayHoldPromise := func(c *contact) bool {
		return c.isVoter && c != l && (!c.hasSpoken || c.latest.Role == ensemble.Leading)
	}
	lapse := 2 * time.Duration(e.cfg.InitLimit) * e.cfg.Tick
	return e.state.Trust == ensemble.Recovering && e.isEstablished(l) &&
		(e.now >= e.began+lapse || !slices.ContainsFunc(e.contacts, mayHoldPromise))
}
