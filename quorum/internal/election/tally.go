package election

import (
	"slices"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// abstains reports whether c has said that it must not be counted.
func (c *contact) abstains() bool {
	return c.latest.Role == ensemble.Observing || c.latest.Role == ensemble.Looking && c.latest.Zxid == wire.None
}

func (e *Election) isCounted(c *contact) bool {
	return c.isVoter && c.current && !c.abstains() && !e.hasOtherHistory(c) && e.cfg.Members.IsVoter(c.latest.Leader)
}

// consider weighs a LOOKING voter's notification, and reports whether it changed ours.
func (e *Election) consider(n wire.Notification) bool {
	before := e.state
	// The others pass over a vote for nobody, and so never catch up with its round.
	if n.Round > e.state.Round || e.state.Leader == nobody {
		e.state.Round, e.state.Vote = n.Round, e.own
	}
	// Votes for this peer may outlive the disk that earned them.
	isStale := n.Leader == e.cfg.ID && e.state.Trust == ensemble.Recovering
	if n.Round == e.state.Round && n.Beats(e.state.Vote) && !isStale {
		e.state.Vote = n.Vote
	}
	if e.state == before {
		return false
	}
	e.decideAt = never
	return true
}

// isQuorum reports whether the voters for which has is true make a quorum, with this peer if withSelf.
func (e *Election) isQuorum(withSelf bool, has func(*contact) bool) bool {
	return e.cfg.Members.IsQuorum(func(id int64) bool {
		if id == e.cfg.ID {
			return withSelf
		}
		return has(e.find(id))
	})
}

// backs reports whether c follows a leader, or votes for it in the round that it won.
func (e *Election) backs(c *contact, leader, round int64) bool {
	return e.isCounted(c) && c.latest.Leader == leader && (c.latest.Role != ensemble.Looking || c.latest.Round == round)
}

// hasWon reports whether our vote has a quorum, and need wait for no better one.
func (e *Election) hasWon() bool {
	agrees := func(c *contact) bool {
		return e.isCounted(c) && c.latest.Round == e.state.Round && c.latest.Vote == e.state.Vote
	}
	if !e.votes() || e.state.Leader == nobody || !e.isQuorum(true, agrees) {
		e.decideAt = never
		return false
	}
	e.decideAt = min(e.decideAt, e.now+betterVoteWait)
	return e.now >= e.decideAt || !slices.ContainsFunc(e.contacts, func(c *contact) bool {
		isAwaited := c.isVoter && c.reachable && !c.abstains() && !e.hasOtherHistory(c) || c.id == e.state.Leader
		return isAwaited && !agrees(c)
	})
}

// currentLeader returns the peer that says that it leads, if a quorum backs it.
//
// A peer that is looking counts itself in if it would have voted for that
// leader. Otherwise, having lost its link during discovery, it could neither
// return nor elect another until the leader gave up. A vote keeps its old epoch
// until the leader serves, so a peer that has synced with it only seems ahead.
// Paddock's leader is left to judge that, as it steps down for one that really is.
func (e *Election) currentLeader() *contact {
	for _, l := range e.contacts {
		if l.latest.Role != ensemble.Leading || !e.backs(l, l.id, l.latest.Round) {
			continue
		}
		if !e.votes() && e.isHeld || e.state.Abstains && !e.mayFollow(l) {
			continue
		}
		mayLead := !e.own.Beats(l.latest.Vote) || l.latest.Paddock && !l.latest.Serving
		withSelf := e.isLooking() && e.votes() && mayLead
		if e.isQuorum(withSelf, func(c *contact) bool { return e.backs(c, l.id, l.latest.Round) }) {
			return l
		}
	}
	return nil
}

// HasMovedOn reports whether the others have moved on from the leader that this
// peer settled on, so that its term will never begin. IsLinked says whether
// this peer has a working link with another, which outweighs silence.
func (e *Election) HasMovedOn(isLinked func(id int64) bool) bool {
	if e.now < e.appointedUntil {
		return false
	}
	if e.state.Leader == e.cfg.ID {
		return !e.isQuorum(true, func(c *contact) bool { return isLinked(c.id) || e.backs(c, e.cfg.ID, e.state.Round) })
	}
	leader := e.find(e.state.Leader)
	if current := e.currentLeader(); current != nil {
		return current != leader
	}
	switch latest := leader.latest; {
	case !leader.current:
		return !leader.reachable && !isLinked(leader.id)
	case latest.Role == ensemble.Looking:
		return latest.Round > e.state.Round || latest.Round == e.state.Round && latest.Leader != leader.id
	default:
		return latest.Role != ensemble.Leading
	}
}

// Followers returns the other voters that back a leader.
func (e *Election) Followers(leader int64) (ids []int64) {
	for _, c := range e.contacts {
		if c.id != leader && e.backs(c, leader, e.state.Round) {
			ids = append(ids, c.id)
		}
	}
	return ids
}

// MayLead reports whether an epoch can be a leader's. Apache does not announce its epoch.
func (e *Election) MayLead(leader, epoch int64) bool {
	c := e.find(leader)
	return c != nil && c.latest.Role == ensemble.Leading && (!c.latest.Paddock || c.latest.Serving && c.latest.Epoch == epoch)
}

// OthersAreQuorum reports whether the voters within reach could go on without this peer.
func (e *Election) OthersAreQuorum() bool {
	return e.isQuorum(false, func(c *contact) bool { return c.reachable && !c.abstains() })
}
