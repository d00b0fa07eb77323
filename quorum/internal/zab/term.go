package zab

import "github.com/paddock-zk/paddock/quorum/ensemble"

type phase int

const (
	discovery phase = iota
	synchronization
	broadcast
)

func (p phase) String() string { return [...]string{"discovery", "synchronization", "broadcast"}[p] }

// term is what a leader and a learner have in common.
type term struct {
	*Peer
	role            ensemble.Role
	leaderID        int64
	epoch           int64              // 0 until it is known.
	historyID       ensemble.HistoryID // It may be yet to be stored.
	phase           phase
	over            bool
	leaderIsPlain   bool // It lacks Keeper's extensions.
	leaderHandsOver bool
	contact         contact

	logWatch, commitWatch stopwatch

	// Tasks may read service without the lock, since only a task's Done sets it.
	service ensemble.Service
	ships   bool
}

func (t *term) Role() ensemble.Role { return t.role }
func (t *term) Epoch() int64        { return t.epoch }

func (t *term) LeaderRunsExtensions() bool { return !t.leaderIsPlain }

func (t *term) LeaderHandsOver() bool { return t.leaderHandsOver }

func (t *term) Abilities() ([]int64, map[int64]ensemble.Abilities) { return t.cfg.Election.Abilities() }

// serve commits the history up to z, hands the replica its term, and then calls next.
func (t *term) serve(z int64, handle ensemble.Term, next func()) {
	t.phase = broadcast
	t.history.commit(z)
	var service ensemble.Service
	t.enqueue(z, func() error { service = t.replica.Serve(handle); return nil }, func() {
		t.service, t.apply = service, service.Apply
		if t.contact.at = t.now; !t.over {
			next()
		}
	})
}

// End ends the term, if there is one. Its waiting tasks are dropped, which
// leaves the disk as a crash at this point would.
func (p *Peer) End(cause error) {
	t := p.term
	if t == nil {
		return
	}
	silence, endedAt := p.silence(), p.now
	p.history.flush()
	if p.leader != nil {
		p.logger.Info("stepping down as the leader", "epoch", t.epoch, "phase", t.phase.String(), "cause", cause)
		p.leader.sendBroadcast()
	} else {
		p.logger.Info("leaving the leader", "leader", t.leaderID, "phase", t.phase.String(), "cause", cause)
		p.learner.hangUp()
	}
	if p.observerMaster != nil {
		p.observerMaster.sendBroadcast()
	}
	p.closeHandlers()
	t.over, p.term, p.leader, p.learner, p.observerMaster, p.tasks = true, nil, nil, nil, nil, nil
	p.history.replayTo = 0
	stopAfter := p.history.applicable()
	if t.phase != broadcast { // It has committed nothing, and a snapshot may be taking the log back.
		stopAfter = anyTime
	}
	t.enqueue(stopAfter, func() error { return nil }, func() { silence += p.now - endedAt }) // The service answers until then.
	t.notify(stopAfter, func() {
		if t.service != nil {
			p.apply = p.replica.Apply // Only tasks read it, one at a time.
			p.replica.EndTerm(silence)
		}
	})
}
