package sim

import (
	"cmp"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// ledger is the truth about a run, which no peer can see.
type ledger struct {
	w *world
	// rivals, once it is set, judges in place of the ledger.
	rivals *rivals
	// committed is the longest history that a replica has applied or served.
	// Every acknowledged write is in it.
	committed       history
	members         ensemble.Membership // The latest that has been committed.
	proposedMembers int64               // The version of the latest that has been proposed.
	abandoned       map[int32]history   // What each earlier timeline had committed.
	digests         map[int64]uint64    // Of the history that ends at each zxid.
	epochs          map[int64]*epoch
	claimedAt       map[int64]int64 // What the leader had applied when it judged each session.
}

type epoch struct {
	leader   int64 // 0 until a disk has the epoch as current.
	isLed    bool
	proposed int64
}

func newLedger(w *world) ledger {
	return ledger{
		w: w, abandoned: map[int32]history{},
		digests: map[int64]uint64{}, epochs: map[int64]*epoch{}, claimedAt: map[int64]int64{},
	}
}

func (l *ledger) epoch(number int64) *epoch {
	if l.epochs[number] == nil {
		l.epochs[number] = &epoch{}
	}
	return l.epochs[number]
}

// adopted records that a peer has made an epoch current, under a leader.
func (l *ledger) adopted(number, leader int64) {
	e := l.epoch(number)
	if e.leader != 0 && e.leader != leader && l.rivals == nil {
		l.w.violate(OneLeader, "epoch %d has servers %d and %d", number, e.leader, leader)
	}
	e.leader = leader
}

// logged records the new end of a machine's log. A zxid names one history for
// ever, committed or not, since peers compare their histories by it.
func (l *ledger) logged(m *machine) {
	if l.rivals != nil {
		l.rivals.logged(m)
		return
	}
	last := m.disk.log.last()
	digest, isKnown := l.digests[last.Zxid]
	if isKnown && digest != last.digest {
		l.w.violate(Agreement, "%v has a second history that ends at %v", m, m.disk.log)
	}
	if !isKnown {
		l.digests[last.Zxid] = last.digest
		l.epoch(zxid.Epoch(last.Zxid)).proposed = last.Zxid
		if uint32(last.Zxid) >= l.w.rolloverAt {
			l.w.violate(Contract, "%v proposes %v, past the end of its epoch", m, m.disk.log)
		}
	}
}

// commit records that clients can see a state.
func (l *ledger) commit(m *machine, state history) {
	switch {
	case l.rivals != nil:
		l.rivals.commit(state)
	case state.timeline() < l.committed.timeline():
		// A peer may be slow to apply what was committed before the fork.
		if !l.abandoned[state.timeline()].holds(state) {
			l.w.violate(SafeFork, "%v commits %v on timeline %d, after its end", m, state, state.timeline())
		}
	case state.holds(l.committed):
		l.committed = state
	case !l.committed.holds(state):
		l.w.violate(Agreement, "%v shows a history up to %v, which parts from the one committed up to %v", m, state, l.committed)
	}
}

// activated records that a peer has put a membership in force.
func (l *ledger) activated(m *machine, active ensemble.Membership) {
	switch {
	case active.Version > l.members.Version:
		l.members = active
		if uint32(active.Version) != 0 {
			l.w.counts[reconfigs]++
		}
	case active.Version == l.members.Version && active.Version != 0 && active.Text() != l.members.Text():
		l.w.violate(Agreement, "%v has a second membership of version %s", m, zxid.Hex(active.Version))
	}
}

// forked records a new timeline. Only an operator may give up what still exists.
func (l *ledger) forked(base history, byOperator bool) {
	w, from := l.w, l.committed.timeline()
	if !byOperator && len(l.committed) > 0 {
		if w.isQuorum((*machine).isIntact) {
			w.violate(SafeFork, "timeline %d begins though a quorum is intact:%s", base.timeline(), w.describe())
		}
		if shipped := w.bucket.latest().shipped; !base.holds(shipped) {
			w.violate(SafeFork, "timeline %d lacks %v, which the bucket has", base.timeline(), shipped)
		}
		for _, m := range w.machines {
			if kept := m.disk.durable().shares(l.committed); m.isVoter() && kept.timeline() == from && !base.holds(kept) {
				w.violate(SafeFork, "timeline %d lacks %v, which %v has", base.timeline(), kept, m)
			}
		}
	}
	if base.last().Zxid <= l.committed.last().Zxid {
		w.violate(SafeFork, "timeline %d goes back to %v", base.timeline(), base)
	}
	l.abandoned[from], l.committed = l.committed, base
}

// served records the start of a term.
func (l *ledger) served(s *service) {
	if l.rivals != nil {
		l.rivals.served(s)
		return
	}
	number, state := s.term.Epoch(), s.state()
	l.adopted(number, s.leader)
	if e := l.epoch(number); s.leads() {
		if e.isLed || e.leader != s.id {
			l.w.violate(OneLeader, "%v leads epoch %d, which server %d has had", s.machine, number, e.leader)
		}
		e.isLed = true
	}
	l.commit(s.machine, state)
	if state.timeline() < l.committed.timeline() {
		return
	}
	if earlier := l.committed[:l.committed.countUpTo(zxid.Make(number, 0))]; !state.holds(earlier) {
		l.w.violate(NoLoss, "%v serves epoch %d from %v, though %v was committed before it", s.machine, number, state, earlier)
	}
}

// audit asks what would be left if every machine lost power now. So it finds a
// write that can be lost, without waiting for the faults that would lose it.
func (l *ledger) audit() {
	if l.rivals != nil {
		return
	}
	w := l.w
	holds := func(m *machine) bool { return m.disk.durable().holds(l.committed) }
	if !w.isQuorum(func(m *machine) bool { return holds(m) || m.hasNoSay() }) {
		w.violate(Durability, "%v is committed, but%s", l.committed, w.describe())
	}
	for _, m := range w.machines {
		if holds(m) || m.hasNoSay() {
			continue
		}
		view := m.configure()
		backs := func(voter *machine) bool {
			return !voter.hasNoSay() && !voter.disk.vote().Beats(m.disk.vote()) && voter.disk.active.Version <= view.Version
		}
		if view.Members.CanLead(m.id) && w.isQuorumOf(view.Members, backs) && (!view.Next.IsSet() || w.isQuorumOf(view.Next.Members, backs)) {
			w.violate(NoLoss, "%v could be elected without %v:%s", m, l.committed, w.describe())
		}
	}
}

func (w *world) isQuorum(has func(*machine) bool) bool {
	return w.isQuorumOf(w.ledger.members.Members, has)
}

// isQuorumOf counts for itself, so as not to share a mistake with the peers. Without groups, each voter is one.
func (w *world) isQuorumOf(members ensemble.Members, has func(*machine) bool) bool {
	var groups [maxSeats + 1]struct{ total, present int64 }
	for _, m := range members {
		group, weight := &groups[cmp.Or(m.Group, m.ID)], m.Weight
		if !m.Grouped && !m.Observer {
			weight = 1
		}
		group.total += weight
		if has(w.machine(m.ID)) {
			group.present += weight
		}
	}
	margin := 0
	for _, group := range groups {
		switch {
		case group.total == 0:
		case 2*group.present > group.total:
			margin++
		default:
			margin--
		}
	}
	return margin > 0
}

// areMembersSettled reports whether every machine has the latest membership, and none is pending.
func (w *world) areMembersSettled() bool {
	return !w.reconfigurable || w.ledger.proposedMembers <= w.ledger.members.Version && !slices.ContainsFunc(w.machines, func(m *machine) bool {
		return m.disk.active.Version != w.ledger.members.Version || m.disk.next.IsSet()
	})
}
