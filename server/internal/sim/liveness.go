package sim

import (
	"slices"
	"time"
)

// This file checks what must come about once faults stop.

// patience is for an inspection, a watch of the heartbeat and a few elections.
func (w *world) patience() time.Duration { return w.beats(40) + 10*time.Second }

// settle lets every fault end, and requires that the bucket catches up. It helps only as a supervisor does, by starting
// the owner's server again. If that has an excuse, it does as the manual says: it gives up the disks, and starts afresh.
func (w *world) settle() {
	for !w.isCalm() {
		w.runFor(w.beat)
	}
	w.note("the faults are over")
	w.isIdle = true
	if w.awaitShipping(w.needsOperator) {
		return
	}
	w.note("an operator gives up every disk")
	for _, m := range w.machines {
		m.wipe()
	}
	w.runFor(max(w.store.busyUntil-w.now(), 0) + w.beat)
	if w.isDamaged { // What is left may be no history at all.
		w.damage(func(*object) bool { return true })
	}
	w.awaitShipping(func() bool { return false })
}

func (w *world) isCalm() bool {
	return w.store.busyUntil < w.now() && w.operator.process == nil &&
		!slices.ContainsFunc(w.machines, func(m *machine) bool { return max(m.reachesStoreSince(), m.reachesOthersSince()) > w.now() })
}

// needsOperator reports whether the owner's disk has an alarm or has been replaced, or objects have vanished and the owner too.
func (w *world) needsOperator() bool {
	owner := w.owner()
	if w.hasObserver && w.counts[alarms] > 0 { // It can keep an alarm through the loss of the voters, who then wait for its writes.
		return true
	}
	for _, m := range w.home().site.machines {
		if p := m.process; p != nil && p.hasAlarm && (w.isEnsemble || p != owner.process || owner.isLate || w.isDamaged) {
			return true
		}
	}
	if owner.process == nil || !owner.process.isDead && !owner.process.isObserver() {
		return false
	}
	return w.isDamaged || w.home().process != nil && w.home().process.isReplaced
}

// awaitShipping reports whether the bucket has come to restore a new write, and all else that its owner serves.
func (w *world) awaitShipping(isExcused func() bool) bool {
	c := w.inspector
	var last *write
	var nextAudit time.Duration
	for deadline := w.now() + w.patience(); !isExcused(); w.runFor(w.beat / 2) {
		if w.now() > deadline {
			w.violate(Recovery, "claim %d is the last, and %v the last write", w.owner().Claim, last)
		}
		w.home().site.each((*machine).start)
		switch p := w.owner().process; {
		case !p.takesClients():
		case c.server != p || last == nil:
			if last, c.session = nil, nil; c.connect(p) {
				if c.extend(1) {
					last, nextAudit = c.head, w.now()+w.beat
				}
				c.hangUp()
			}
		case w.now() >= nextAudit:
			r := w.planAudit()()
			if nextAudit = w.now() + w.beats(4); r == nil || !r.head.holds(last) {
				continue
			}
			if c.session = nil; c.connect(p) {
				if c.hangUp(); c.head == r.head && c.stamp.ID == r.timeline.ID {
					w.noteSettled(r)
					return true
				}
			}
			last = nil
		}
	}
	return false
}

func (w *world) noteSettled(r *restored) {
	if w.isDamaged {
		w.counts[heals]++
		w.isDamaged, w.healedAt, w.firstPromised = false, w.now(), r.timeline.Timeline
	}
	w.kept = r.head
	w.awaitReplica(r)
}

// outliveAgeRule requires that a rule a little longer than bucket.retain takes nothing that the tip needs, also of an idle cluster.
func (w *world) outliveAgeRule() {
	w.isIdle = !w.OneIn(3)
	age := w.beats(windowBeats) + 2*time.Second
	w.runFor(age + w.beats(w.Between(14, 24)))
	w.counts[expiries] += w.vanish(func(o *object) bool { return w.store.clock().Sub(o.Modified) > age })
	w.planAudit()()
}

// jumpClock sets the servers' clocks far forward while they are down. The store's stands still meanwhile.
func (w *world) jumpClock() {
	w.isIdle = false
	w.runFor(w.beats(windowBeats / 2))
	for _, m := range w.machines {
		m.crash()
	}
	w.runFor(max(w.store.busyUntil-w.now(), 0) + w.beats(2*hangBeats))
	jump := w.beats(3 * windowBeats)
	w.store.behind += jump
	w.runFor(jump)
	w.note("the servers' clocks have jumped by %v", jump)
	w.counts[clockJumps]++
	w.settle()
	w.runFor(w.beats(windowBeats / 5))
}
