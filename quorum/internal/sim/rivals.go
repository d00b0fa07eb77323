package sim

import (
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file is the last part of some runs without a bucket. Any number of disks may
// be lost, and operators make mistakes, so that several histories can arise. The
// ledger's rules for one history then give way to those of rivals.

// rivals is the truth about a run that may have several histories.
type rivals struct {
	w             *world
	committed     map[uint64]bool   // The digests of all that any history has committed.
	digests       map[string]uint64 // Of the history in which each transaction was proposed.
	isInitialized bool              // An operator has let an empty peer vote.
	forks         int32
}

// admitRivals changes the rules.
func (w *world) admitRivals() {
	w.tracef("from here on, there may be several histories")
	l := &w.ledger
	l.rivals = &rivals{w: w, committed: map[uint64]bool{}, digests: map[string]uint64{}}
	l.rivals.commit(l.committed)
	for _, m := range w.machines {
		l.rivals.logged(m)
	}
	l.committed, w.mayNeedTimeout = nil, true
	clear(l.epochs)
}

func (r *rivals) commit(state history) {
	for _, record := range slices.Backward(state) {
		if r.committed[record.digest] {
			return
		}
		r.committed[record.digest] = true
	}
}

// committedIn returns the start of h that some history has committed.
func (r *rivals) committedIn(h history) history {
	for len(h) > 0 && !r.committed[h.last().digest] {
		h = h[:len(h)-1]
	}
	return h
}

// logged requires each transaction to follow the ones that it followed at its leader.
func (r *rivals) logged(m *machine) {
	for _, record := range slices.Backward(m.disk.log) {
		digest, isKnown := r.digests[string(record.Data)]
		if isKnown && digest != record.digest {
			r.w.violate(NoMixing, "%v has logged %s on top of another history", m, zxid.Hex(record.Zxid))
		} else if isKnown {
			return
		}
		r.digests[string(record.Data)] = record.digest
	}
}

func (r *rivals) served(s *service) {
	r.commit(s.state())
	if !s.leads() {
		// A leader that has gone, or lost its disk since, can no longer tell.
		if l := r.w.machine(s.leader).service(); l != nil && l.term.Epoch() == s.term.Epoch() && l.disk.currentEpoch == s.disk.currentEpoch &&
			!l.disk.log.holds(s.state()) {
			r.w.violate(NoMixing, "%v serves %v, which is not its leader's", s.machine, s.state())
		}
		return
	}
	for _, m := range r.w.machines {
		if kept := r.committedIn(m.disk.durable()); len(s.state()) == 0 && len(kept) > 0 && m.isVoter() {
			if !r.isInitialized {
				r.w.violate(OneBeginning, "%v begins a history, though %v has one up to %v", s.machine, m, kept)
			}
			r.w.counts[secondHistories]++
		}
	}
}

// replaced judges a catch-up that leaves next in place of a machine's log. Within
// one history, a peer can answer only for the commits that it has noted.
func (r *rivals) replaced(m *machine, next history, isSameHistory bool) {
	own := r.committedIn(m.disk.log)
	if kept := own.shares(next); len(kept) < len(own) && (!isSameHistory || own[len(kept)].Zxid <= m.disk.committed) {
		r.w.violate(NoDeletion, "%v drops committed writes up to %v, and keeps those up to %v", m, own, kept)
	}
}

// blunder is a loss or a mistake that a single history cannot survive.
func (r *rivals) blunder(m *machine) {
	w := r.w
	switch w.IntN(6) {
	case 0, 1:
		r.wipeAllBut(m)
	case 2:
		r.wipeAllBut(m)
		r.initialize()
	case 3:
		r.runAlone(m)
	case 4:
		m.tracef("FAULT: an earlier release has run on its disk")
		m.harmProcess(kill)
		m.disk.historyID, m.disk.committed = 0, 0
	default:
		if len(m.disk.durable()) > 0 && m.isVoter() {
			r.recover(m)
		}
	}
}

// wipeAllBut keeps the one disk that is left away for a time.
func (r *rivals) wipeAllBut(survivor *machine) {
	w := r.w
	survivor.harmProcess(pick(w.dice, kill, pause))
	survivor.isolate(w.outage(4 * w.longestTimeout()))
	for _, m := range w.machines {
		if m != survivor {
			m.loseDisk()
		}
	}
	w.counts[wipedQuorums]++
}

func (r *rivals) initialize() {
	for _, m := range r.w.machines {
		if m.process == nil && m.trust().IsBlank() {
			m.tracef("FAULT: it is given the file initialize")
			m.disk.isInitialized, r.isInitialized = true, true
		}
	}
}

// runAlone has a member take writes as a standalone server.
func (r *rivals) runAlone(m *machine) {
	m.harmProcess(kill)
	if len(m.disk.log) > 0 && m.trust() == ensemble.Intact {
		r.writeAlone(m)
	}
}

func (r *rivals) writeAlone(m *machine) {
	w, d := r.w, &m.disk
	m.tracef("FAULT: it runs as a standalone server")
	w.sessions++
	for cxid := range int32(w.between(1, 8)) {
		z := zxid.Next(d.log.last().Zxid)
		d.log = slices.Clip(d.log).with(ensemble.Entry{Zxid: z, Data: write{w.sessions, cxid}.encode(z, nil)})
	}
	d.synced, d.committed = len(d.log), d.log.last().Zxid
	d.historyID = pick(w.dice, 0, w.newHistoryID()) // Apache gives it none.
	r.commit(d.log)
	r.logged(m)
}

// recover is 'paddock recover'.
func (r *rivals) recover(m *machine) {
	m.harmProcess(kill)
	m.tracef("an operator forks its history")
	var seen int64
	for _, other := range r.w.machines {
		seen = max(seen, other.disk.acceptedEpoch)
	}
	r.forks++
	m.found(m.disk.log.forked(r.forks, zxid.Make(seen+epochLeap, 0)))
	r.commit(m.disk.log)
	r.logged(m)
}

// reunite requires that the operator's command makes every machine serve the chosen disk's history.
func (r *rivals) reunite() {
	w := r.w
	w.runFor(max(w.faultsUntil-w.now, 0) + w.upTo(w.longestTimeout()))
	chosen := pick(w.dice, w.machines...)
	if len(chosen.disk.durable()) == 0 || !w.ledger.members.CanLead(chosen.id) {
		return
	}
	r.recover(chosen)
	w.await("the servers do not all serve the history that an operator chose", func() bool {
		return w.allServe() && chosen.service().state().timeline() == r.forks
	})
}
