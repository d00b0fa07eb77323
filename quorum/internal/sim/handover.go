package sim

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file is planned work: operators ask for hand-overs and drain members, and some members have priorities.

func (w *world) mayHandOver() bool { return w.hasPriorities || slices.Contains(w.faults, handOver) }

// askForHandOver may name any server, so a refusal is no fault.
func (p *process) askForHandOver(to int64) {
	p.soon(func() {
		if !p.isClosed {
			p.handle(func() { p.tracef("is asked to hand over to %d: %v", to, p.protocol.Zab.HandOver(to)) })
		}
	})
}

func (w *world) pickSuccessor() int64 {
	return seeded.Pick(w.Random, ensemble.AnyVoter, seeded.Pick(w.Random, w.machines...).id)
}

// drain lasts for a while, or for as long as the process.
func (p *process) drain() {
	p.soon(func() { p.setPriority(ensemble.Draining) })
	if w := p.w; w.OneIn(2) {
		p.after(w.outage(w.longestTimeout())-w.now, func() { p.setPriority(p.priority) })
	}
}

func (p *process) setPriority(priority int32) {
	if !p.isClosed {
		p.tracef("has priority %d", priority)
		p.isDrained, p.w.hasPriorities = priority == ensemble.Draining, true
		p.handle(func() { p.protocol.Election.SetPriority(priority) })
	}
}

func (p *process) presentPriority() int32 {
	if p.isDrained {
		return ensemble.Draining
	}
	return p.priority
}

// isLeadSettled reports whether the leader has no follower to make way for. All machines must serve.
func (w *world) isLeadSettled() bool {
	leads := func(m *machine) bool { return !m.isLost && m.service().leads() }
	i := slices.IndexFunc(w.machines, leads)
	return i < 0 || !slices.ContainsFunc(w.machines, func(m *machine) bool {
		return !m.isLost && w.checker.members.CanLead(m.id) && m.process.presentPriority() > w.machines[i].process.presentPriority()
	})
}

// named checks a leader's choice of its successor.
func (c *checker) named(s *service, to *machine) {
	w := c.w
	if s.successor != nil {
		s.require(s.successor == to, "it names two successors")
		return
	}
	s.successor = to
	if w.counts[handOvers]++; s.isDrained {
		w.counts[drainedLeaders]++
	} else if to.priority > s.priority {
		w.counts[outrankedLeaders]++
	}
	active, isChanging := s.term.Membership()
	switch {
	case isChanging || !active.CanLead(to.id):
		w.violate(FitSuccessor, "%v names %v, which has no vote or may lose it", s.machine, to)
	case c.multiHistory == nil && !to.cannotVote() && to.disk.currentEpoch < s.term.Epoch():
		w.violate(FitSuccessor, "%v names %v, which has not followed it", s.machine, to)
	}
}

// awaitPreferredLeader allows the syncLimit for which a follower must keep up, and as long for a hand-over that hangs.
func (w *world) awaitPreferredLeader() {
	deadline := max(w.now, w.faultsUntil) + 2*w.ticks(w.syncLimit+2) + w.recoveryTimeout()
	if !w.runUntil(deadline, func() bool { return w.allServe() && w.isLeadSettled() }) {
		w.violate(Preferred, "the leader has not made way:%s", w.describe())
	}
	w.faultsUntil = max(w.faultsUntil, w.now)
}
