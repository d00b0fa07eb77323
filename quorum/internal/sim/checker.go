package sim

import (
	"bufio"
	"bytes"
	"cmp"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// checker checks the safety rules. It sees every machine at once, which no peer can.
type checker struct {
	w *world
	// multiHistory, once it is set, checks its own rules instead.
	multiHistory *multiHistory
	// committed is the longest history that a replica has applied or served.
	// Every acknowledged write is in it.
	committed       history
	members         ensemble.Membership // The latest that has been committed.
	proposedMembers int64               // The version of the latest that has been proposed.
	abandoned       map[int32]history   // What each earlier timeline had committed.
	announced       map[int32]int64     // The last zxid that a leader of each timeline had sent as committed, before its end.
	digests         map[int64]uint64    // The digest of the history that ends at each zxid.
	epochs          map[int64]*epoch
	revalidatedAt   map[int64]int64 // What the leader had applied when it revalidated each session.
}

type epoch struct {
	leader   int64 // 0 until a disk has the epoch as current.
	isLed    bool
	proposed int64
}

func newChecker(w *world) checker {
	return checker{
		w: w, abandoned: map[int32]history{}, announced: map[int32]int64{},
		digests: map[int64]uint64{}, epochs: map[int64]*epoch{}, revalidatedAt: map[int64]int64{},
	}
}

func (c *checker) epoch(number int64) *epoch {
	if c.epochs[number] == nil {
		c.epochs[number] = &epoch{}
	}
	return c.epochs[number]
}

// adopted records that a peer has made an epoch current, under a leader.
func (c *checker) adopted(number, leader int64) {
	e := c.epoch(number)
	if e.leader != 0 && e.leader != leader && c.multiHistory == nil {
		c.w.violate(OneLeader, "epoch %d has servers %d and %d", number, e.leader, leader)
	}
	e.leader = leader
}

// logged records the new end of a machine's log. A zxid names one history for
// ever, committed or not, since peers compare their histories by it.
func (c *checker) logged(m *machine) {
	if c.multiHistory != nil {
		c.multiHistory.logged(m)
		return
	}
	last := m.disk.log.last()
	digest, isKnown := c.digests[last.Zxid]
	if isKnown && digest != last.digest {
		c.w.violate(Agreement, "%v has a second history that ends at %v", m, m.disk.log)
	}
	if !isKnown {
		c.digests[last.Zxid] = last.digest
		c.epoch(zxid.Epoch(last.Zxid)).proposed = last.Zxid
		if uint32(last.Zxid) >= c.w.rolloverAt {
			c.w.violate(Contract, "%v proposes %v, past the end of its epoch", m, m.disk.log)
		}
	}
}

// sent records a serving peer's hand-over, and its commits. A lone voter can lose its disk before any replica has applied them.
func (c *checker) sent(s *service, encoded []byte) {
	timeline := s.disk.log.timeline()
	r := wire.Reader{In: bufio.NewReaderSize(bytes.NewReader(encoded), len(encoded)), MaxSize: len(encoded)}
	packets, _ := r.ReadBatch() // The far end checks them.
	for _, p := range packets {
		switch {
		case p.Type == wire.HandOver && s.leads():
			c.named(s, c.w.machine(p.Zxid))
		case timeline != c.committed.timeline():
		case p.Type == wire.Commit || p.Type == wire.Inform || p.Type == wire.CommitAndActivate || p.Type == wire.InformAndActivate:
			c.announced[timeline] = max(c.announced[timeline], p.Zxid)
		}
	}
}

// commit records that clients can see a state.
func (c *checker) commit(m *machine, state history) {
	switch {
	case c.multiHistory != nil:
		c.multiHistory.commit(state)
	case state.timeline() < c.committed.timeline():
		// A peer may be slow to apply what was committed before the fork.
		applied := c.abandoned[state.timeline()]
		if wasOnItsWay := state.holds(applied) && state.last().Zxid <= c.announced[state.timeline()]; !applied.holds(state) && !wasOnItsWay {
			c.w.violate(SafeFork, "%v commits %v on timeline %d, after its end", m, state, state.timeline())
		}
	case state.holds(c.committed):
		c.committed = state
	case !c.committed.holds(state):
		c.w.violate(Agreement, "%v shows a history up to %v, which parts from the one committed up to %v", m, state, c.committed)
	}
}

// activated records that a peer has put a membership in force.
func (c *checker) activated(m *machine, active ensemble.Membership) {
	switch {
	case active.Version > c.members.Version:
		c.members = active
		if uint32(active.Version) != 0 {
			c.w.counts[reconfigs]++
		}
	case active.Version == c.members.Version && active.Version != 0 && active.Text() != c.members.Text():
		c.w.violate(Agreement, "%v has a second membership of version %s", m, zxid.Hex(active.Version))
	}
}

// forked records a new timeline. Only an operator may give up what still exists.
func (c *checker) forked(base history, byOperator bool) {
	w, from := c.w, c.committed.timeline()
	if !byOperator && len(c.committed) > 0 {
		if w.isQuorum((*machine).isIntact) {
			w.violate(SafeFork, "timeline %d begins though a quorum is intact:%s", base.timeline(), w.describe())
		}
		if shipped := w.bucket.latest().shipped; !base.holds(shipped) {
			w.violate(SafeFork, "timeline %d lacks %v, which the bucket has", base.timeline(), shipped)
		}
		for _, m := range w.machines {
			if kept := m.disk.durable().shares(c.committed); m.isVoter() && kept.timeline() == from && !base.holds(kept) {
				w.violate(SafeFork, "timeline %d lacks %v, which %v has", base.timeline(), kept, m)
			}
		}
	}
	if base.last().Zxid <= c.committed.last().Zxid {
		w.violate(SafeFork, "timeline %d goes back to %v", base.timeline(), base)
	}
	c.abandoned[from], c.committed = c.committed, base
}

// served records the start of a term.
func (c *checker) served(s *service) {
	if c.multiHistory != nil {
		c.multiHistory.served(s)
		return
	}
	number, state := s.term.Epoch(), s.state()
	c.adopted(number, s.leader)
	if e := c.epoch(number); s.leads() {
		if e.isLed || e.leader != s.id {
			c.w.violate(OneLeader, "%v leads epoch %d, which server %d has had", s.machine, number, e.leader)
		}
		e.isLed = true
	}
	c.commit(s.machine, state)
	if state.timeline() < c.committed.timeline() {
		return
	}
	if earlier := c.committed[:c.committed.countUpTo(zxid.Make(number, 0))]; !state.holds(earlier) {
		c.w.violate(NoLoss, "%v serves epoch %d from %v, though %v was committed before it", s.machine, number, state, earlier)
	}
}

// checkDurability asks what would be left if every machine lost power now. So it finds a
// write that can be lost, without waiting for the faults that would lose it.
func (c *checker) checkDurability() {
	if c.multiHistory != nil {
		return
	}
	w := c.w
	holds := func(m *machine) bool { return m.disk.durable().holds(c.committed) }
	if !w.isQuorum(func(m *machine) bool { return holds(m) || m.cannotVote() }) {
		w.violate(Durability, "%v is committed, but%s", c.committed, w.describe())
	}
	for _, m := range w.machines {
		if holds(m) || m.cannotVote() {
			continue
		}
		view := m.configure()
		backs := func(voter *machine) bool {
			return !voter.cannotVote() && !voter.disk.vote().Beats(m.disk.vote()) && voter.disk.active.Version <= view.Version
		}
		if view.Members.CanLead(m.id) && w.isQuorumOf(view.Members, backs) && (!view.Next.IsSet() || w.isQuorumOf(view.Next.Members, backs)) {
			w.violate(NoLoss, "%v could be elected without %v:%s", m, c.committed, w.describe())
		}
	}
}

func (w *world) isQuorum(has func(*machine) bool) bool {
	return w.isQuorumOf(w.checker.members.Members, has)
}

// isQuorumOf counts for itself, so as not to share a mistake with the peers. Without groups, each voter is one.
func (w *world) isQuorumOf(members ensemble.Members, has func(*machine) bool) bool {
	var groups [maxServers + 1]struct{ total, present int64 }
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
	return !w.reconfigurable || w.checker.proposedMembers <= w.checker.members.Version && !slices.ContainsFunc(w.machines, func(m *machine) bool {
		return m.disk.active.Version != w.checker.members.Version || m.disk.next.IsSet()
	})
}
