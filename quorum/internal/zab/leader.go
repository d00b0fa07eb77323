package zab

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// leader is a term as the leader. This file takes it as far as the broadcast.
type leader struct {
	learnerMaster
	promised    []int64 // The voters that accepted our epoch from us. A promise outlives its link.
	hasPromises bool    // Those in promised make a quorum.
	giveUpAt    time.Duration
	heartbeatAt time.Duration

	chunks      wire.Chunks
	ownLag      lag
	unreported  int              // Proposals that the metrics have yet to count.
	isExhausted bool             // The epoch has no zxid left.
	deferred    []ensemble.Entry // Proposals that wait for a reconfig to commit.

	gate     gate
	handOver handOver

	syncs []pendingSync
	// Pings are numbered: the last one sent, the last that a sync needs, and the last sent for a sync.
	pings, pingWanted, pingAwaited int64

	sizes proposalSizes
}

func (p *Peer) lead() {
	p.term.role, p.term.historyID, p.term.leaderHandsOver = ensemble.Leading, p.storedID, true
	if p.storedID == 0 && p.history.last == 0 {
		p.term.historyID = p.cfg.NewHistoryID()
	}
	p.leader = &leader{
		learnerMaster: learnerMaster{term: p.term, committed: p.history.last}, giveUpAt: p.now + p.initLimit(), heartbeatAt: p.nextBeat(),
		sizes: noProposals,
	}
	p.leader.advance()
}

// isQuorum reports whether the leader, with the linked voters for which has is true, is a quorum.
func (l *leader) isQuorum(has func(*learnerHandler) bool) bool { return l.isJointQuorum(l.selfOr(has)) }

func (l *leader) selfOr(has func(*learnerHandler) bool) func(id int64) bool {
	return func(id int64) bool {
		return id == l.cfg.ID || slices.ContainsFunc(l.handlers, func(h *learnerHandler) bool { return h.isFollower(id) && has(h) })
	}
}

func (h *learnerHandler) isFollower(id int64) bool {
	return h.stage > awaitingInfo && !h.Observer && h.ID == id
}

// canEstablishEpoch reports whether a learner may help to establish the epoch. The
// rest wait for the broadcast, and so never hear of an epoch that fails.
func (h *learnerHandler) canEstablishEpoch() bool { return h.isVoter && !h.Abstains }

// advance takes the term and each learner as far as they can go.
func (l *leader) advance() {
	if l.epoch == 0 && l.isQuorum((*learnerHandler).canEstablishEpoch) {
		l.chooseEpoch()
	}
	if l.phase == synchronization && l.isQuorum(func(h *learnerHandler) bool { return h.stage == synced }) {
		if l.cfg.Next.IsSet() && !l.activate() {
			return
		}
		l.serve(l.committed, l, func() {
			l.logger.Info("leading", "epoch", l.epoch, "zxid", zxid.Hex(l.committed))
			l.advance()
		})
	}
	for _, h := range l.handlers {
		switch {
		case h.stage == introduced && l.epoch != 0 && (h.canEstablishEpoch() || l.phase == broadcast):
			l.offerEpoch(h)
		case h.stage == unsynced && l.phase != discovery:
			l.synchronize(h)
		case h.stage == synced && l.service != nil && !l.gate.holdsServing:
			l.tellUpToDate(h)
		}
	}
}

func (l *leader) chooseEpoch() {
	highest := max(l.acceptedEpoch, zxid.Epoch(l.history.last))
	for _, h := range l.handlers {
		if h.canEstablishEpoch() {
			highest = max(highest, h.AcceptedEpoch)
		}
	}
	l.epoch, l.giveUpAt = highest+1, l.now+l.initLimit()
	if l.cfg.Reconfigurable && l.cfg.Version == 0 && !l.cfg.Next.IsSet() {
		// So the agreed list outranks the one that a new server starts with.
		l.setMembers(l.cfg.Membership(), ensemble.Membership{Members: l.cfg.Members, Version: zxid.Make(l.epoch, 0)})
	}
	// The learners store the epoch while we do.
	l.storeHistoryID(func() {
		l.setEpochs(l.epoch, l.currentEpoch, func() { l.promise(l.cfg.ID) })
	})
}

func (l *leader) offerEpoch(h *learnerHandler) {
	isPromiseLost := h.AcceptedEpoch == l.epoch && !l.hasPromises && !slices.Contains(l.promised, h.ID)
	if h.AcceptedEpoch <= l.epoch && !isPromiseLost {
		h.stage = offered
		l.send(h, l.leaderInfo())
		return
	}
	cause := fmt.Errorf("server %d has already accepted epoch %d, and ours is %d", h.ID, h.AcceptedEpoch, l.epoch)
	if h.isVoter {
		l.End(cause) // Only a later epoch can have it back.
	} else {
		l.drop(h, cause)
	}
}

// countPromise takes a learner's ACKEPOCH.
func (l *leader) countPromise(h *learnerHandler, currentEpoch int64) {
	if !l.hasPromises && currentEpoch != wire.None && h.logged != wire.None {
		theirs, ours := wire.Vote{Epoch: currentEpoch, Zxid: h.logged}, wire.Vote{Epoch: l.currentEpoch, Zxid: l.history.last}
		switch isAhead := theirs.Beats(ours); {
		case isAhead && l.cfg.Members.CanLead(h.ID):
			l.End(fmt.Errorf("server %d is ahead, at %s in epoch %d", h.ID, zxid.Hex(h.logged), currentEpoch))
			return
		case !isAhead || h.logged <= l.cfg.Next.Version: // Up to there, nothing commits without the old members.
			l.promise(h.ID)
		}
	}
	l.advance()
}

func (l *leader) promise(id int64) {
	l.promised = append(l.promised, id)
	has := func(id int64) bool { return slices.Contains(l.promised, id) }
	if l.hasPromises || !has(l.cfg.ID) || !l.isJointQuorum(has) {
		return
	}
	l.hasPromises = true
	l.becomeIntact(func() {
		l.setEpochs(l.epoch, l.epoch, func() {
			l.phase, l.giveUpAt = synchronization, l.now+l.initLimit()
			l.advance()
		})
	})
}

// requireQuorum steps down if the links that remain could commit nothing.
func (l *leader) requireQuorum() {
	if l.phase == broadcast && !l.isQuorum(func(h *learnerHandler) bool { return h.stage >= preparing }) {
		l.End(errors.New("too few followers are left for a quorum"))
	}
}
