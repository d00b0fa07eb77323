package zab

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// Membership returns the membership in force.
func (p *Peer) Membership() ensemble.Membership { return p.cfg.Membership() }

// setMembers takes effect at once. Nothing more is logged until it is durable: a
// peer that had a reconfig in its log and did not know could lead the old members alone.
func (p *Peer) setMembers(active, next ensemble.Membership) {
	if active.Version != p.cfg.Version {
		p.logger.Info("the membership has changed", "version", zxid.Hex(active.Version), "voters", active.Voters())
	}
	active, next = active.Knowing(p.Membership()), next.Knowing(p.Membership())
	p.cfg.Members, p.cfg.Version, p.cfg.Next = active.Members, active.Version, next
	p.membersChanges++
	p.history.pause()
	for _, h := range p.handlers {
		h.isVoter = p.mayVote(h)
	}
}

func (p *Peer) areMembersDue() bool { return p.membersStored < p.membersChanges && !p.failed }

// storeMembers returns a task that belongs to no term, so it runs even if the term ends.
func (p *Peer) storeMembers() Task {
	active, next, changes := p.cfg.Membership(), p.cfg.Next, p.membersChanges
	return Task{
		Run: func() error { return p.replica.SetMembers(active, next) },
		Done: func() {
			p.membersStored = changes
			if changes == p.membersChanges && !p.closed {
				p.history.resume()
			}
		},
	}
}

func (p *Peer) mayVote(h *learnerHandler) bool {
	return h.stage > awaitingInfo && !h.Observer && (p.cfg.Members.IsVoter(h.ID) || p.cfg.Next.IsVoter(h.ID))
}

func (p *Peer) isJointQuorum(has func(id int64) bool) bool {
	return p.cfg.Members.IsQuorum(has) && (!p.cfg.Next.IsSet() || p.cfg.Next.IsQuorum(has))
}

// IsLinkedToLeader reports whether a leader has offered this learner its epoch.
func (p *Peer) IsLinkedToLeader() bool { return p.learner != nil && p.learner.stage > awaitingEpoch }

// Adopt takes a later membership that some peer has in force, and so is committed.
func (p *Peer) Adopt(later ensemble.Membership) {
	p.End(errors.New("the membership has changed"))
	next := p.cfg.Next
	if next.Version <= later.Version {
		next = ensemble.Membership{}
	}
	p.setMembers(later, next)
	p.successor = wire.None
}

// TakeSuccessor returns, once, the leader that has been named for the next term.
func (p *Peer) TakeSuccessor() (id int64, ok bool) {
	id, p.successor = p.successor, wire.None
	return id, id != wire.None && p.cfg.Members.CanLead(id)
}

// noteReconfig makes the membership that e proposes, if any, the pending one.
func (t *term) noteReconfig(e ensemble.Entry) error {
	if !t.cfg.Reconfigurable || e.Zxid <= t.cfg.Version {
		return nil
	}
	text := t.replica.Reconfig(e.Data)
	if text == "" {
		return nil
	}
	next, err := ensemble.ParseMembership(text)
	if err != nil {
		return fmt.Errorf("the membership that %s proposes: %w", zxid.Hex(e.Zxid), err)
	}
	t.setMembers(t.cfg.Membership(), next)
	return nil
}

// keepsLeader reports whether the pending membership has the leader as it is.
func (t *term) keepsLeader() bool {
	before, listed := t.cfg.Members.Find(t.leaderID)
	after, _ := t.cfg.Next.Find(t.leaderID)
	if listed && ensemble.IsWildcard(before.Host) {
		before.Host = after.Host
	}
	return t.cfg.Next.CanLead(t.leaderID) && slices.Equal(after.QuorumAddrs(), before.QuorumAddrs())
}

func (t *term) Membership() (active ensemble.Membership, isChanging bool) {
	return t.cfg.Membership(), t.cfg.Next.IsSet()
}

func (l *leader) HasQuorum(members ensemble.Members) bool {
	return members.IsQuorum(l.selfOr(func(h *learnerHandler) bool {
		line, _ := l.cfg.Members.Find(h.ID) // One that has just been made an observer is about to hang up.
		return h.stage == upToDate && !line.Observer
	}))
}

// offeredMembership returns the one for NEWLEADER. Apache puts it in force at UPTODATE,
// so once the epoch is established, a pending one must come as a proposal.
func (m *learnerMaster) offeredMembership() ensemble.Membership {
	if m.phase != broadcast && m.cfg.Next.IsSet() {
		return m.cfg.Next
	}
	return m.cfg.Membership()
}

// chooseSuccessor returns the leader under the pending membership, which a quorum of it has logged.
func (l *leader) chooseSuccessor() int64 {
	if !l.keepsLeader() {
		for _, h := range l.handlers {
			if h.isVoter && l.cfg.Next.CanLead(h.ID) && h.stage >= synced && h.logged >= l.cfg.Next.Version {
				return h.ID
			}
		}
	}
	return l.cfg.ID
}

// activate puts the pending membership in force, and reports whether the term goes on.
func (l *leader) activate() bool {
	stays, deferred := l.keepsLeader(), l.deferred
	if l.phase == broadcast && !stays {
		l.successor = l.chooseSuccessor()
	}
	l.deferred = nil
	l.setMembers(l.cfg.Next, ensemble.Membership{})
	if !stays {
		l.End(errors.New("a reconfig has changed this server's place"))
		return false
	}
	for _, e := range deferred {
		l.broadcast(e)
	}
	return true
}

func (l *learner) HasQuorum(ensemble.Members) bool { panic("zab: a learner was asked for its quorum") }

// takeMembership makes NEWLEADER's membership the pending one, if it is later than ours.
func (l *learner) takeMembership(text string) error {
	if !l.cfg.Reconfigurable {
		return nil
	}
	next, err := ensemble.ParseMembership(text)
	if err != nil {
		return fmt.Errorf("its membership: %w", err)
	}
	if next.Version <= l.cfg.Version {
		next = ensemble.Membership{}
	}
	if next.IsSet() || l.cfg.Next.IsSet() {
		l.setMembers(l.cfg.Membership(), next)
	}
	return nil
}

// activate puts the pending membership in force. A new role or leader needs a new term.
func (l *learner) activate() {
	stays, wasObserver := l.keepsLeader(), l.cfg.Self().Observer
	l.setMembers(l.cfg.Next, ensemble.Membership{})
	if stays && l.cfg.Self().Observer == wasObserver {
		l.designated = wire.None
		return
	}
	l.successor = l.designated
	if stays {
		l.successor = l.leaderID
	}
	l.End(errors.New("a reconfig has changed the leader, or this server's role"))
}
