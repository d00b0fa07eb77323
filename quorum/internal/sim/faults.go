package sim

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// fault is a kind of harm. Each ends by itself, at a time that is drawn when it begins.
type fault int

const (
	resetConnection fault = iota
	delay
	blockOneWay
	deafen
	mute
	split
	isolate
	cutOff // Like isolate, but the others know at once, and its client only reads.
	pause
	stallDisk
	kill
	cutPower
	stop
	blackout
	wipe
	wipeMany
	windBack
	faultKinds
)

func (f fault) String() string {
	return [faultKinds]string{
		"reset a connection", "delay", "block one way", "deafen", "mute", "split", "isolate", "cut off",
		"pause", "stall the disk", "kill", "cut the power", "stop", "blackout",
		"wipe", "wipe many", "wind back",
	}[f]
}

// isSilent is false for the faults that the other peers hear of at once.
func (f fault) isSilent() bool { return f != kill && f != stop }

func (w *world) isStormy() bool { return w.now < w.stormUntil }

// outage returns when a fault that begins now will end.
func (w *world) outage(longest time.Duration) (until time.Duration) {
	until = w.now + w.span(time.Millisecond, longest)
	w.faultsUntil = max(w.faultsUntil, until)
	return until
}

// storm strikes again and again, mostly with writes in flight.
func (w *world) storm() {
	w.stormUntil = never
	for range w.between(2, 10) {
		w.runFor(w.span(w.roundTrip(), w.ticks(2)))
		for range w.between(0, 5) {
			w.load()
			w.runFor(w.span(w.wakeUp, 2*w.roundTrip()))
		}
		w.strike(w.victim())
		w.load()
	}
	w.runFor(w.span(w.roundTrip(), w.tick))
	w.stormUntil, w.faultsUntil = w.now, max(w.faultsUntil, w.now)
}

// load has some of the clients send requests.
func (w *world) load() {
	for _, m := range w.machines {
		if s := m.service(); s != nil && (s.leads() || w.oneIn(3)) {
			s.soon(func() {
				if !s.isStopped && !s.isStopping {
					s.burst()
				}
			})
		}
	}
}

// victim picks a leader more often than another.
func (w *world) victim() *machine {
	leads := func(m *machine) bool { return m.service() != nil && m.service().leads() }
	if i := slices.IndexFunc(w.machines, leads); i >= 0 && w.oneIn(3) {
		return w.machines[i]
	}
	return pick(w.dice, w.machines...)
}

// ambush may strike within a moment. It marks the steps of a sync, which are
// too brief for blind faults to hit often.
func (w *world) ambush(involved ...*machine) {
	if w.isStormy() && w.oneIn(w.ambushOdds) {
		m := pick(w.dice, involved...)
		w.after(w.span(w.wakeUp/2, w.roundTrip()), func() {
			if w.isStormy() {
				w.strike(m)
			}
		})
	}
}

func (w *world) strike(m *machine) {
	if r := w.ledger.rivals; r != nil && w.oneIn(4) {
		r.blunder(m)
		return
	}
	f := pick(w.dice, w.faults...)
	m.tracef("FAULT: %v", f)
	w.mayNeedTimeout = w.mayNeedTimeout || f.isSilent()
	switch f {
	case delay, blockOneWay, deafen, mute, split, isolate:
		w.harmNetwork(f, m, w.outage(2*w.longestTimeout()))
	case cutOff:
		m.readsUntil = w.outage(2 * w.longestTimeout())
		w.harmNetwork(isolate, m, m.readsUntil)
		m.resetFarEnds()
	case stallDisk:
		m.disk.stalledUntil = max(m.disk.stalledUntil, w.outage(w.longestTimeout()))
	case blackout:
		for _, m := range w.machines {
			m.harmProcess(cutPower)
		}
	case wipe:
		m.wipe()
	case wipeMany:
		for _, m := range w.machines {
			if !w.oneIn(4) {
				m.wipe()
			}
		}
	case windBack:
		w.windBack()
	default:
		m.harmProcess(f)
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
	m.harmProcess(pick(m.w.dice, kill, cutPower))
	m.disk = disk{hasForgotten: true, active: m.disk.active} // Its zoo.cfg points at that.
}

func (w *world) harmNetwork(f fault, m *machine, until time.Duration) {
	w.tracef("the fault lasts until %.6f", until.Seconds())
	other, side := pick(w.dice, w.machines...), w.Uint64()
	for _, from := range w.machines {
		for _, to := range w.machines {
			r, involves := from.routeTo(to), from == m || to == m
			switch {
			case f == delay && involves:
				r.slowUntil = max(r.slowUntil, until)
			case f == blockOneWay && from == m && to == other, f == deafen && to == m, f == mute && from == m,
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

func (m *machine) harmProcess(f fault) {
	w, p := m.w, m.process
	switch {
	case p == nil:
	case f == resetConnection && len(p.sockets) > 0:
		// The newest is the likeliest to carry a sync.
		pick(w.dice, p.sockets[len(p.sockets)-1], pick(w.dice, p.sockets...)).reset()
	case f == pause:
		p.pausedUntil = max(p.pausedUntil, w.outage(2*w.longestTimeout()))
	case f == kill:
		m.exit()
	case f == cutPower:
		m.cutPower()
	case f == stop:
		p.stop()
	}
}

// boast wins an election with a history that the peer lacks, as a stale vote
// can. Zab must be safe whoever is elected, and honest votes hardly test that.
func (p *process) boast() {
	if p.w.forks { // It would also falsify the report that a states reads, which no stale vote can.
		return
	}
	if at := p.protocol.Zab.Position(); p.isLooking && !p.isClosed && p.protocol.Zab.IsIdle() && at.CurrentEpoch > 0 && at.Trust == ensemble.Intact {
		p.tracef("FAULT: it boasts")
		p.w.faultsUntil = max(p.w.faultsUntil, p.w.now)
		p.enter()
		at.CurrentEpoch += 100
		p.protocol.Election.Look(at)
		p.leave()
	}
}

// loseMinority takes machines away for good, and leaves a quorum that can vote.
func (w *world) loseMinority() {
	for range w.machines {
		m := w.victim()
		if m.isLost || !w.areMembersSettled() || !w.isQuorum(func(v *machine) bool { return v != m && !v.isLost && v.isIntact() }) {
			continue
		}
		f := pick(w.dice, isolate, pause, kill, cutPower, stop)
		m.tracef("FAULT: %v, for good", f)
		w.mayNeedTimeout = w.mayNeedTimeout || f.isSilent()
		switch m.isLost = true; {
		case f == pause && m.process != nil:
			m.process.pausedUntil = never
		case f == isolate || f == cutPower:
			m.isolate(never)
			fallthrough
		default:
			m.harmProcess(f)
		}
	}
}
