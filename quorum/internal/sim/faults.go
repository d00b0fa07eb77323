package sim

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// fault is a kind of failure. Each ends by itself, at a time that is drawn when it begins.
type fault string

const (
	resetConnection fault = "reset a connection"
	delay           fault = "delay"
	blockOneWay     fault = "block one way"
	blockInbound    fault = "block inbound"
	blockOutbound   fault = "block outbound"
	split           fault = "split"
	isolate         fault = "isolate"
	cutOff          fault = "cut off" // Like isolate, but the others know at once, and its client only reads.
	pause           fault = "pause"
	stallDisk       fault = "stall the disk"
	kill            fault = "kill"
	cutPower        fault = "cut the power"
	stop            fault = "stop"
	cutAllPower     fault = "cut all power"
	wipe            fault = "wipe"
	wipeMany        fault = "wipe many"
	wipeVoters      fault = "wipe the voters"
	restoreEarlier  fault = "restore an earlier point"
	rollBack        fault = "roll back every disk"
	handOver        fault = "hand over"
	drain           fault = "drain"
)

var allFaults = []fault{
	resetConnection, delay, blockOneWay, blockInbound, blockOutbound, split, isolate, cutOff,
	pause, stallDisk, kill, cutPower, stop, cutAllPower, wipe, wipeMany, wipeVoters, restoreEarlier, rollBack, handOver, drain,
}

// isSilent is false for the faults that the other peers hear of at once.
func (f fault) isSilent() bool { return f != kill && f != stop && f != handOver && f != drain }

func (w *world) inFaultPhase() bool { return w.now < w.phaseUntil }

// outage returns when a fault that begins now will end.
func (w *world) outage(longest time.Duration) (until time.Duration) {
	until = w.now + w.Span(time.Millisecond, longest)
	w.faultsUntil = max(w.faultsUntil, until)
	return until
}

// busyTime returns how long some work takes: as usual, or in some runs, now and then as long as a timeout.
func (w *world) busyTime(usual time.Duration) time.Duration {
	if !w.inFaultPhase() || !w.OneIn(w.busyOdds) {
		return usual
	}
	w.mayNeedTimeout = true
	return w.outage(w.longestTimeout()) - w.now
}

// runFaultPhase injects one fault after another, mostly with writes in flight.
func (w *world) runFaultPhase() {
	w.phaseUntil = never
	for range w.Between(2, 10) {
		w.runFor(w.Span(w.roundTrip(), w.ticks(2)))
		for range w.Between(0, 5) {
			w.load()
			w.runFor(w.Span(w.wakeUp, 2*w.roundTrip()))
		}
		w.injectFault(w.pickTarget())
		w.load()
	}
	w.runFor(w.Span(w.roundTrip(), w.tick))
	w.phaseUntil, w.faultsUntil = w.now, max(w.faultsUntil, w.now)
}

// load has some of the clients send requests.
func (w *world) load() {
	for _, m := range w.machines {
		if s := m.service(); s != nil && (s.leads() || w.OneIn(3)) {
			s.soon(func() {
				if !s.isStopped && !s.isStopping {
					s.burst()
				}
			})
		}
	}
}

// pickTarget picks a leader more often than another.
func (w *world) pickTarget() *machine {
	leads := func(m *machine) bool { return m.service() != nil && m.service().leads() }
	if i := slices.IndexFunc(w.machines, leads); i >= 0 && w.OneIn(3) {
		return w.machines[i]
	}
	return seeded.Pick(w.Random, w.machines...)
}

// maybeInjectFault may inject a fault within a moment. It marks the steps of a sync, which are
// too brief for random faults to hit often.
func (w *world) maybeInjectFault(involved ...*machine) {
	if w.inFaultPhase() && w.OneIn(w.syncFaultOdds) {
		m := seeded.Pick(w.Random, involved...)
		w.after(w.Span(w.wakeUp/2, w.roundTrip()), func() {
			if w.inFaultPhase() {
				w.injectFault(m)
			}
		})
	}
}

func (w *world) injectFault(m *machine) {
	if r := w.checker.multiHistory; r != nil && w.OneIn(4) {
		r.injectDisaster(m)
		return
	}
	f := seeded.Pick(w.Random, w.faults...)
	m.tracef("FAULT: %v", f)
	w.mayNeedTimeout = w.mayNeedTimeout || f.isSilent()
	switch f {
	case delay, blockOneWay, blockInbound, blockOutbound, split, isolate:
		w.injectNetworkFault(f, m, w.outage(2*w.longestTimeout()))
	case cutOff:
		m.readsUntil = w.outage(2 * w.longestTimeout())
		w.injectNetworkFault(isolate, m, m.readsUntil)
		m.resetFarEnds()
	case stallDisk:
		m.disk.stalledUntil = max(m.disk.stalledUntil, w.outage(w.longestTimeout()))
	case cutAllPower:
		for _, m := range w.machines {
			m.injectProcessFault(cutPower)
		}
	case wipe:
		m.wipe()
	case wipeMany:
		for _, m := range w.machines {
			if !w.OneIn(4) {
				m.wipe()
			}
		}
	case rollBack:
		w.rollBack()
	case wipeVoters:
		for _, m := range w.machines {
			if m.isVoter() {
				m.wipe()
			}
		}
	case restoreEarlier:
		w.restoreEarlier()
	default:
		m.injectProcessFault(f)
	}
}

// wipe gives a machine an empty disk, unless the ensemble has no way back from that.
func (m *machine) wipe() {
	w := m.w
	// Without a bucket, an empty peer knows of a history only from the voters that it hears.
	isSafe := w.isQuorum(func(v *machine) bool { return v != m && v.isIntact() }) &&
		!slices.ContainsFunc(w.machines, func(v *machine) bool { return v.isVoter() && v != m && !v.isIntact() && !v.disk.hasForgotten })
	if (w.forks || isSafe) && w.areMembersSettled() {
		m.loseDisk()
	}
}

func (m *machine) loseDisk() {
	m.tracef("loses its disk")
	m.injectProcessFault(seeded.Pick(m.w.Random, kill, cutPower))
	m.disk = disk{hasForgotten: true, active: m.disk.active} // The membership is stored beside zoo.cfg, and survives.
}

func (w *world) injectNetworkFault(f fault, m *machine, until time.Duration) {
	w.tracef("the fault lasts until %.6f", until.Seconds())
	other, side := seeded.Pick(w.Random, w.machines...), w.Uint64()
	for _, from := range w.machines {
		for _, to := range w.machines {
			r, involves := from.routeTo(to), from == m || to == m
			switch {
			case f == delay && involves:
				r.slowUntil = max(r.slowUntil, until)
			case f == blockOneWay && from == m && to == other, f == blockInbound && to == m, f == blockOutbound && from == m,
				f == split && side>>from.id&1 != side>>to.id&1, f == isolate && involves:
				r.block(until)
			}
		}
	}
}

// resetFarEnds breaks the connections of a machine for all but itself.
func (m *machine) resetFarEnds() {
	if m.process == nil {
		return
	}
	for _, s := range m.process.sockets {
		if s.far != nil && !s.far.isClosed {
			s.far.reset()
		}
	}
}

func (m *machine) injectProcessFault(f fault) {
	w, p := m.w, m.process
	switch {
	case p == nil:
	case f == resetConnection && len(p.sockets) > 0:
		// The newest is the likeliest to carry a sync.
		seeded.Pick(w.Random, p.sockets[len(p.sockets)-1], seeded.Pick(w.Random, p.sockets...)).reset()
	case f == pause:
		p.pausedUntil = max(p.pausedUntil, w.outage(2*w.longestTimeout()))
	case f == kill:
		m.exit()
	case f == cutPower:
		m.cutPower()
	case f == stop:
		p.stop()
	case f == handOver:
		p.askForHandOver(w.pickSuccessor())
	case f == drain:
		p.drain()
	}
}

// inflateVote wins an election with a history that the peer lacks, as a stale vote
// can. Zab must be safe whoever is elected, and honest votes hardly test that.
func (p *process) inflateVote() {
	if p.w.forks { // It would also falsify the report that recovery reads, which no stale vote can.
		return
	}
	if at := p.protocol.Zab.Position(); p.isLooking && !p.isClosed && p.protocol.Zab.IsIdle() && at.CurrentEpoch > 0 && at.Trust == ensemble.Intact {
		p.tracef("FAULT: it inflates its vote")
		p.w.faultsUntil = max(p.w.faultsUntil, p.w.now)
		at.CurrentEpoch += 100
		p.handle(func() { p.protocol.Election.Look(at) })
	}
}

// loseMinority takes machines away for good, and leaves a quorum that can vote.
func (w *world) loseMinority() {
	for range w.machines {
		m := w.pickTarget()
		if m.isLost || !w.areMembersSettled() || !w.isQuorum(func(v *machine) bool { return v != m && !v.isLost && v.isIntact() }) {
			continue
		}
		f := seeded.Pick(w.Random, isolate, pause, kill, cutPower, stop)
		m.tracef("FAULT: %v, for good", f)
		w.mayNeedTimeout = w.mayNeedTimeout || f.isSilent()
		switch m.isLost = true; {
		case f == pause && m.process != nil:
			m.process.pausedUntil = never
		case f == isolate || f == cutPower:
			m.isolate(never)
			fallthrough
		default:
			m.injectProcessFault(f)
		}
	}
}
