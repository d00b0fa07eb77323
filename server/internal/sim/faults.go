package sim

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
)

// begin starts the first site, and the clients.
func (w *world) begin() {
	size := 1
	if w.isEnsemble {
		if size = voters; w.hasObserver {
			size++
		}
	}
	for range 1 + w.rivals {
		w.sites = append(w.sites, w.addSite(size))
	}
	w.operator, w.inspector = w.addSite(1).machines[0], w.newClient()
	for _, home := range []*machine{w.machines[0], w.servers()[len(w.servers())-1]} {
		c := w.newClient()
		w.spawn(func() { c.run(home) })
	}
	w.startReplica()
	if w.sites[0].each((*machine).start); w.hasPipelines {
		w.sites[0].each(w.startPipeliner)
	}
	w.runFor(w.UpTo(w.beats(4)))
	w.takeBackups()
}

func (w *world) runFaultPhase() {
	w.isIdle = false
	faults := []func(){w.breakStore, w.breakStore, w.cutOff, w.pause, w.restart, w.restart, w.wipeAll, w.strand, w.strand, w.outliveOwner}
	if w.isEnsemble {
		faults = append(faults, w.cutOff, w.wipeOne, w.wipeAll)
	}
	if w.rivals > 0 {
		faults = append(faults, w.startRival, w.startRival, w.restartUnseen, w.hangOnce, w.usurp)
	}
	if w.hasCopies {
		faults = append(faults, w.takeBackups, w.rollBack, w.rollBack)
	}
	if w.hasCopies && !w.isEnsemble {
		faults = append(faults, w.hideCauseOfAlarm)
	}
	if w.hasCopies && w.hasShortBacklog && w.rivals > 0 {
		faults = append(faults, w.outrunOriginal)
	}
	if w.hasCopies && len(w.durabilities) > 1 && !w.isEnsemble {
		faults = append(faults, w.hideCopy)
	}
	if w.hasDamage && !w.isEnsemble {
		faults = append(faults, w.loseSuccessor)
	}
	if w.hasDamage {
		faults = append(faults, w.loseObjects, w.loseObjects, w.loseObjects, w.hideSuccessor)
	}
	if w.hasOperator {
		faults = append(faults, w.restoreByHand, w.restoreByHand, w.restoreByHand)
	}
	if w.hasPipelines {
		w.runTermFaults()
		faults = append(faults, w.runTermFaults)
	}
	isFlaky := w.OneIn(4)
	for range w.Between(1, 6) {
		if isFlaky {
			w.makeFlaky(w.machines)
		}
		seeded.Pick(w.Random, faults...)()
		w.pass()
		if w.OneIn(6) {
			w.planAudit()()
		}
	}
}

// pass lets a moment go by, or a few requests, or a few beats.
func (w *world) pass() {
	switch w.IntN(3) {
	case 0:
		w.runForRequests(w.Between(1, 25), w.beats(stillBeats+2))
	case 1:
		w.runFor(w.Span(w.latency, w.beats(2)))
	default:
		w.runFor(w.UpTo(w.beats(stillBeats + 3)))
	}
}

// home returns the machine of the last server that owned the bucket.
func (w *world) home() *machine {
	for _, o := range slices.Backward(w.owners) {
		if slices.Contains(w.servers(), o.process.machine) {
			return o.process.machine
		}
	}
	return w.machines[0]
}

// victim is most often the owner's machine, or one that may be about to take over.
func (w *world) victim() *machine {
	return seeded.Pick(w.Random, w.home(), w.home(), w.newest, seeded.Pick(w.Random, w.servers()...))
}

func (w *world) until() time.Duration { return w.now() + w.UpTo(w.beats(2*stillBeats)) }

func (w *world) breakStore() {
	victims, until := seeded.Pick(w.Random, []*machine{w.victim()}, w.machines), w.until()
	if w.OneIn(2) {
		w.makeFlaky(victims)
		return
	}
	for _, m := range victims {
		m.loseStore(until)
	}
}

func (w *world) makeFlaky(victims []*machine) {
	until := w.until()
	w.note("%d machines from %d on have a flaky bucket until %v", len(victims), victims[0].id, until)
	for _, m := range victims {
		m.flakyUntil = max(m.flakyUntil, until)
	}
}

func (m *machine) loseStore(until time.Duration) {
	m.outage, m.outageUntil = seeded.Pick(m.w.Random, refused, hung, late, unanswered), max(m.outageUntil, until)
	m.w.note("machine %d has its requests %s until %v", m.id, m.outage, m.outageUntil)
}

func (w *world) cutOff() {
	if m := w.victim(); w.isEnsemble {
		m.cut(w.until())
	} else {
		w.cutSite(m.site, w.until(), w.OneIn(3))
	}
}

func (m *machine) cut(until time.Duration) {
	m.cutUntil = max(m.cutUntil, until)
	m.w.note("machine %d is cut off until %v", m.id, m.cutUntil)
}

func (w *world) cutSite(s *site, until time.Duration, rejects bool) {
	if s.cutUntil < w.now() {
		s.cutAt, s.cutUntil, s.rejects = w.now(), until, rejects
		w.note("the site of machine %d is cut off until %v; rejects: %t", s.machines[0].id, until, s.rejects)
	}
}

func (w *world) pause() { w.victim().pause(w.until()) }

func (m *machine) pause(until time.Duration) {
	m.pausedUntil = max(m.pausedUntil, until)
	m.w.note("machine %d is paused until %v", m.id, m.pausedUntil)
}

// outliveOwner lets a dead owner's requests land while its successor watches the bucket, and has an outage itself.
func (w *world) outliveOwner() {
	m := w.home()
	m.outage, m.outageUntil = late, max(m.outageUntil, w.now()+w.beat)
	w.runFor(w.beat)
	m.cutPower()
	m.start()
	w.runFor(w.beat)
	m.loseStore(w.until() + w.beats(stillBeats+2))
}

// endProcess does so in one of the ways that leave the disk.
func (m *machine) endProcess() { seeded.Pick(m.w.Random, m.crash, m.cutPower, m.terminate)() }

func (w *world) restart() {
	m := w.victim()
	if m.endProcess(); w.OneIn(3) {
		w.pass()
	}
	m.start()
}

func (w *world) wipeOne() {
	m := w.victim()
	m.wipe()
	m.start()
}

// wipeAll mostly spares an observer.
func (w *world) wipeAll() {
	s := w.home().site
	s.each(func(m *machine) {
		if !m.isObserver() || w.OneIn(4) {
			m.wipe()
		}
	})
	s.each((*machine).start)
}
