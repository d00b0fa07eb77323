package sim

import (
	"bytes"
	"errors"
	"io"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// errTorn is the error of a task that has done only a part of its work.
var errTorn = errors.New("input/output error")

var errPurged = errors.New("a log was purged while it was read")

// replica is an [ensemble.Replica], whose state is the start of the disk's log.
type replica struct {
	*process
	applied   int
	base      int64 // No truncation may go below it.
	hasFailed bool
	service   *service // Nil between terms.

	leader    int64 // The peer's, when the present task began.
	syncedBy  Milestone
	offeredID ensemble.HistoryID // In the last LEADERINFO.
}

func (r *replica) state() history { return r.disk.log[:r.applied] }

// begin opens a task that may fail, and reports whether it will.
func (r *replica) begin(tearOdds int) (isTorn bool) {
	r.require(!r.hasFailed, "it uses a replica that has failed")
	r.hasFailed = r.w.inFaultPhase() && r.w.OneIn(tearOdds)
	if r.hasFailed {
		r.tracef("FAULT: its task is torn")
		r.w.counts[tornTasks]++
	}
	return r.hasFailed
}

// beginSync is begin for a task that syncs a small file.
func (r *replica) beginSync() (isTorn bool) {
	r.busyFor += r.syncTime()
	r.w.maybeInjectFault(r.machine)
	return r.begin(r.w.tearOdds)
}

func (r *replica) SetEpochs(accepted, current int64) error {
	d := &r.disk
	r.tracef("stores acceptedEpoch %d and currentEpoch %d", accepted, current)
	r.require(current <= accepted, "its currentEpoch is ahead of its acceptedEpoch")
	r.require(accepted >= d.acceptedEpoch, "its acceptedEpoch goes back")
	r.require(current >= d.currentEpoch || r.w.Flaw == EpochBeforeHistory, "its currentEpoch goes back")
	if current > d.currentEpoch {
		r.w.checker.adopted(current, r.leader)
	}
	d.forking = nil
	if !r.beginSync() {
		d.acceptedEpoch, d.currentEpoch = accepted, current
		return nil
	}
	if r.w.OneIn(2) {
		d.acceptedEpoch = accepted
	}
	return errTorn
}

func (r *replica) SetTrust(trust ensemble.Trust) error {
	r.tracef("stores that it is %v", trust)
	if r.beginSync() {
		return errTorn
	}
	if r.w.Flaw == TrustEmptyDisk {
		trust, r.disk.acceptedEpoch = ensemble.Intact, max(r.disk.acceptedEpoch, 1)
	}
	if trust == ensemble.Intact {
		if r.disk.hasForgotten {
			r.w.counts[recoveries]++
		}
		r.disk.hasForgotten = false
	}
	r.disk.trust = trust
	return nil
}

func (r *replica) SetHistoryID(id ensemble.HistoryID) error {
	r.tracef("stores that its history is %x", id)
	if r.beginSync() {
		return errTorn
	}
	r.disk.historyID = id
	return nil
}

func (r *replica) SetMembers(active, next ensemble.Membership) error {
	r.tracef("stores members %v of %s, and pending %v", active.Voters(), zxid.Hex(active.Version), next.Voters())
	r.require(active.Version >= r.disk.active.Version, "its membership goes back")
	if r.beginSync() {
		return errTorn
	}
	r.disk.active, r.disk.next = active, next
	if r.w.Flaw == ForgetPending {
		r.disk.next = ensemble.Membership{}
	}
	r.mesh.setMembers(active.Members, next.Members)
	r.w.checker.activated(r.machine, active)
	return nil
}

func (r *replica) Reconfig(data []byte) string { return membershipIn(data) }

func (r *replica) Apply(entries []ensemble.Entry) error {
	r.require(r.service == nil, "it applies behind its service's back")
	return r.apply(entries)
}

func (r *replica) Replay(entries []ensemble.Entry) error {
	r.require(r.service == nil, "it replays during a term")
	r.w.counts[replays]++
	return r.advance(entries)
}

// advance moves the state on, and says nothing of commits.
func (r *replica) advance(entries []ensemble.Entry) error {
	const rarer = 20 // Than other tasks, as there are so many.
	if r.begin(rarer * r.w.tearOdds) {
		return errTorn
	}
	r.require(len(entries) > 0, "it applies nothing")
	r.require(r.applied+len(entries) <= r.log.reported, "it applies what is not durable in its log")
	for _, e := range entries {
		logged := r.disk.log[r.applied]
		r.require(e.Zxid == logged.Zxid && bytes.Equal(e.Data, logged.Data), "it applies what is not next in its log")
		r.applied++
	}
	r.tracef("applies up to %v", r.state())
	return nil
}

func (r *replica) apply(entries []ensemble.Entry) error {
	if err := r.advance(entries); err != nil {
		return err
	}
	r.w.checker.commit(r.machine, r.state())
	if r.service != nil {
		r.requireShipped()
		r.service.answer(entries)
		r.service.ship()
		if r.w.OneIn(3) {
			r.disk.committed = r.state().last().Zxid
		}
	}
	return nil
}

// rewrite cuts the log from its end, as a real directory does, and then calls finish.
func (r *replica) rewrite(last int64, finish func()) error {
	d := &r.disk
	r.require(r.service == nil, "it rewrites its log during a term")
	r.require(r.log.reported == len(d.log), "it rewrites a log that is not idle")
	r.log.takeHistory()
	r.busyFor += r.syncTime()
	r.log.isRewriting = true
	keep := max(d.log.countUpTo(last), d.floor)
	if r.begin(r.w.tearOdds) {
		d.cut(r.w.Between(keep, len(d.log)))
		return errTorn
	}
	d.cut(keep)
	finish()
	r.log.flushed, r.log.reported = len(d.log), len(d.log)
	return nil
}

func (r *replica) Truncate(last int64) error {
	r.tracef("truncates to %s", zxid.Hex(last))
	r.require(last >= r.base, "it truncates below its base")
	if multi := r.w.checker.multiHistory; multi != nil {
		multi.replaced(r.machine, r.disk.log[:r.disk.log.countUpTo(last)], last != 0)
	}
	return r.rewrite(last, func() {
		r.require(r.disk.log.last().Zxid == last, "it truncates to a zxid that it lacks")
		r.applied = min(r.applied, len(r.disk.log))
	})
}

func (r *replica) Freeze() ensemble.Snapshot {
	state := r.state()
	return ensemble.Snapshot{Zxid: state.last().Zxid, Write: func(w io.Writer) error {
		_, err := w.Write(jute.AppendBuffer(nil, state.encode()))
		return err
	}}
}

// FindDiff takes the log's start to have been purged by a random amount.
func (r *replica) FindDiff(theirs, upTo int64, _ float64) (ensemble.Diff, error) {
	d := &r.disk
	n, log := d.log.countUpTo(theirs), d.log
	if n < d.floor || theirs < d.log[:d.floor].last().Zxid || n >= d.log.countUpTo(upTo) || r.w.OneIn(4) {
		return ensemble.Diff{}, errors.New("the logs do not go back so far")
	}
	diff := ensemble.Diff{Base: log[:n].last().Zxid}
	if n > d.floor {
		diff.BaseData = log[n-1].Data
	}
	diff.Read = func(upTo int64, visit func(ensemble.Entry) error) error {
		end := d.log.countUpTo(upTo)
		r.require(d.log[:end].last().Zxid == upTo && end <= r.log.reported, "it reads its files up to what they lack")
		r.w.counts[fileDiffs]++
		for _, record := range d.log[n:end] {
			if r.w.inFaultPhase() && r.w.OneIn(100) {
				return errPurged
			}
			if err := visit(record.Entry); err != nil {
				return err
			}
		}
		return nil
	}
	return diff, nil
}

func (r *replica) install(state history, known ensemble.Relation) error {
	d, multi := &r.disk, r.w.checker.multiHistory
	r.tracef("installs a snapshot at %v", state)
	trust := d.trust
	switch {
	case multi == nil:
		r.require(known != ensemble.Diverged, "it takes its own history for another")
	case known == ensemble.Diverged || r.mayLose(state, known):
		r.setAside()
	default:
		multi.replaced(r.machine, state, len(d.log.shares(state)) > 0 || known == ensemble.Related && d.historyID == r.offeredID)
	}
	return r.rewrite(state.last().Zxid, func() {
		r.machine.install(state)
		d.trust = trust
		r.applied, r.base = len(state), state.last().Zxid
		r.w.checker.logged(r.machine)
	})
}

// mayLose stands in for the server's comparison of its tree with the leader's.
func (r *replica) mayLose(leader history, known ensemble.Relation) bool {
	own := r.disk.log
	return len(own) > 0 && (own.timeline() != leader.timeline() || !leader.holds(own[:own.countUpTo(r.disk.committed)]) ||
		known != ensemble.Related && len(own.shares(leader)) == 0)
}

// setAside leaves the disk without a vote, until it has the snapshot.
func (r *replica) setAside() {
	d := &r.disk
	r.tracef("sets its disk aside")
	if r.isVoter() && d.historyID.IsConfirmed() && r.offeredID.IsConfirmed() && d.historyID != r.offeredID {
		r.w.violate(NoMixing, "%v gives up history %x for %x, and should have waited", r.machine, d.historyID, r.offeredID)
	}
	r.w.counts[divergedDisks]++
	d.cut(0)
	d.trust, d.historyID, d.committed, r.log.reported = ensemble.Recovering, 0, 0, 0
}

func (r *replica) Serve(term ensemble.Term) ensemble.Service {
	w := r.w
	r.tracef("serves as %s in epoch %d, from %v", term.Role().Mode(), term.Epoch(), r.state())
	r.require(r.service == nil && !r.hasFailed, "it begins a term before the last has stopped, or after a failure")
	r.require(term.Epoch() == r.disk.currentEpoch, "it serves in an epoch that is not its currentEpoch")
	r.require(w.reconfigurable || r.observer == (term.Role() == ensemble.Observing), "it serves in another's role")
	if r.disk.isRolledBack() {
		w.violate(NotBehind, "%v serves %v, and the bucket has %v", r.machine, r.state(), w.bucket.latest().shipped)
	}
	r.handle(func() { r.protocol.Election.Describe(r.lineage()) })
	r.service = newService(r, term)
	w.checker.served(r.service)
	if term.Role() == ensemble.Leading {
		r.require(r.applied == len(r.disk.log), "it leads before it has applied its log")
		if w.counts[elections]++; w.isGated {
			r.service.holdCommits()
		}
	} else {
		r.requireShipped()
		w.counts[r.syncedBy]++
	}
	if w.inFaultPhase() && w.OneIn(2) {
		r.service.burst() // The real service, too, is at work before Serve returns.
	}
	return r.service
}
