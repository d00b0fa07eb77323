package zab

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// This file passes the lead on without an election. The leader names a follower that keeps up, and ends
// its term. Each link is in order, so that follower then has every proposal, and commits them in its own term.

// handOver waits for a follower to log all that had been proposed when it was chosen, and to answer a later ping.
type handOver struct {
	to    *learnerHandler // Nil unless one is under way.
	after int64
	ping  int64
	beats int
}

// HandOver asks the leader to make way for a voter, or for [ensemble.AnyVoter]. It does not wait for that.
func (p *Peer) HandOver(to int64) error {
	switch {
	case p.term == nil || p.term.service == nil:
		return errors.New("this server has no leader")
	case p.leader != nil:
		defer p.leader.Flush()
		return p.leader.beginHandOver(to)
	case !p.term.leaderHandsOver:
		return errors.New("the leader runs Apache ZooKeeper or an earlier Paddock, which cannot hand over: restart it instead")
	case p.term.role != ensemble.Following:
		return errors.New("this server is an observer: ask a voter")
	}
	p.learner.out = wire.Append(p.learner.out, wire.HandOver, to, nil)
	p.learner.Flush()
	return nil
}

func (l *leader) beginHandOver(to int64) error {
	if to == l.cfg.ID {
		return nil
	}
	successor, err := l.chooseFollower(to)
	if err == nil {
		l.awaitSuccessor(successor)
	}
	return err
}

func (l *leader) awaitSuccessor(h *learnerHandler) {
	l.pingWanted = l.pings + 1
	l.handOver = handOver{to: h, after: l.history.last, ping: l.pingWanted}
}

// chooseFollower prefers the highest priority, and then the longest log.
func (l *leader) chooseFollower(to int64) (best *learnerHandler, err error) {
	err = errors.New("no follower is in step with the leader")
	if to != ensemble.AnyVoter {
		err = fmt.Errorf("server %d is not in step with the leader", to)
	}
	for _, h := range l.handlers {
		if h.stage != upToDate || h.silence.listening > 1 || to != h.ID && to != ensemble.AnyVoter {
			continue
		}
		if unfit := l.checkFit(h); unfit != nil {
			err = unfit
		} else if best == nil || cmp.Or(cmp.Compare(l.priorityOf(h), l.priorityOf(best)), cmp.Compare(h.logged, best.logged)) > 0 {
			best = h
		}
	}
	if best == nil {
		return nil, err
	}
	return best, nil
}

func (l *leader) priorityOf(h *learnerHandler) int32 { return l.cfg.Election.Priority(h.ID) }

func (l *leader) checkFit(h *learnerHandler) error {
	switch {
	case h.Observer || !l.cfg.Members.CanLead(h.ID):
		return fmt.Errorf("server %d has no vote, so it cannot lead", h.ID)
	case !h.HandsOver:
		return fmt.Errorf("server %d runs Apache ZooKeeper or an earlier Paddock, which cannot be handed the lead", h.ID)
	case l.priorityOf(h) == ensemble.Draining:
		return fmt.Errorf("server %d is being drained", h.ID)
	}
	return nil
}

// finishHandOver ends the term, if the successor is ready.
func (l *leader) finishHandOver() {
	to := l.handOver.to
	if to == nil || l.over || to.stage != upToDate || to.logged < l.handOver.after || to.echoed < l.handOver.ping ||
		l.cfg.Next.IsSet() || l.checkFit(to) != nil {
		return
	}
	l.noteContact()
	for _, h := range l.handlers {
		if h.HandsOver && h.hearsBroadcast() {
			l.send(h, wire.Append(nil, wire.HandOver, to.ID, nil))
		}
	}
	l.successor = to.ID
	l.End(fmt.Errorf("it hands over to server %d", to.ID))
}

// reviewLead runs at each heartbeat. It gives up a hand-over that hangs, and makes way for a higher priority.
// Such a follower must first have kept up for syncLimit, so that one which keeps failing takes no others with it.
func (l *leader) reviewLead() {
	if l.handOver.to != nil {
		if l.handOver.beats++; l.handOver.beats > l.syncBeats() {
			l.logger.Warn("gave up handing over, since that server has not kept up", "to", l.handOver.to.ID)
			l.handOver = handOver{}
		}
		return
	}
	own := l.cfg.Election.Priority(l.cfg.ID)
	if best, err := l.chooseFollower(ensemble.AnyVoter); err == nil && l.priorityOf(best) > own &&
		(best.beatsInStep > l.syncBeats() || own == ensemble.Draining) {
		l.awaitSuccessor(best)
	}
}

// takeHandOver takes the leader's last packet.
func (l *learner) takeHandOver(to int64) {
	l.successor = to
	l.End(fmt.Errorf("it hands over to server %d", to))
}
