package sim

import (
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	bucketCall = 200 * time.Millisecond
	claimTime  = 5 * time.Second
)

// steward acts on a peer's census as the server's does. It leaves out the checks
// that need only the bucket, such as the heartbeat's, so the census alone must keep a fork safe.
type steward struct {
	*process
	isBusy bool
}

// wake looks at the census after a while, unless the peer serves.
func (s *steward) wake() {
	if s.w.forks && !s.isBusy && !s.isClosed && s.replica.service == nil {
		s.isBusy = true
		s.later(s.tend)
	}
}

func (s *steward) later(do func()) {
	s.after(s.w.span(time.Millisecond, bucketCall), func() {
		if !s.isClosed {
			do()
		}
	})
}

// rest ends a piece of work. The peer's next event wakes the steward again.
func (s *steward) rest() { s.isBusy = false }

func (s *steward) tell(do func()) {
	s.enter()
	do()
	s.leave()
}

func (s *steward) tend() {
	s.tell(func() { s.protocol.Election.Describe(s.lineage()) })
	states, latest := s.protocol.Election.VoterStates(), s.w.bucket.latest()
	switch later := max(states.Later, latest.number); {
	case s.disk.forking != nil:
		s.resume()
	case s.disk.timeline != 0 && later > s.disk.timeline:
		s.rebase(func() { s.stepAside(later) })
	case states.Leader != nil && states.IsHeld:
		s.preload(*states.Leader)
	case states.IsStuck && states.Chosen == s.id && (states.IsComplete() || latest.isOperators || latest.number == 0):
		s.later(func() {
			s.tell(s.protocol.Election.Claim)
			s.awaitConfirmation(states, latest, s.w.now+claimTime)
		})
	default:
		s.rest()
	}
}

// stepAside gives up a disk from before a timeline.
func (m *machine) stepAside(later int32) {
	if m.disk.timeline == 0 || m.disk.timeline >= later {
		return
	}
	if len(m.disk.log) > 0 {
		m.tracef("sets its disk aside")
		m.w.counts[disksSetAside]++
		m.disk = disk{active: m.disk.active}
	}
	m.disk.trust, m.disk.timeline = ensemble.Recovering, later
}

func (s *steward) preload(leader ensemble.Lineage) {
	release := func() {
		s.tell(s.protocol.Election.Release)
		s.rest()
	}
	latest := s.w.bucket.latest()
	if shipped := latest.shipped; leader.Timeline == latest.number && !s.w.oneIn(4) {
		s.rebaseThen(func() {
			if len(s.disk.log) == 0 {
				s.install(shipped)
				s.w.counts[preloads]++
			}
		}, release)
		return
	}
	release()
}

func (s *steward) awaitConfirmation(planned ensemble.VoterStates, from *timeline, deadline time.Duration) {
	switch states := s.protocol.Election.VoterStates(); {
	case states.Confirms(planned):
		s.fork(from, states.Epoch)
	case states.IsStuck && !states.IsConfirmed && s.w.now < deadline:
		s.later(func() { s.awaitConfirmation(planned, from, deadline) })
	default:
		s.tell(s.protocol.Election.Unclaim)
		s.rest()
	}
}

// fork may lose the reply to its conditional write, or crash just after it.
func (s *steward) fork(from *timeline, seen int64) {
	s.rebase(func() {
		source, feat := from.shipped, forksFromBucket
		if own := s.disk.log; len(own) > 0 && own.last().Zxid >= source.last().Zxid {
			source, feat = own, forksFromDisk
		}
		s.disk.forking = from.next(source, seen)
		s.busyFor += s.w.upTo(bucketCall)
		if !s.w.create(s.disk.forking) {
			return
		}
		if from.number > 0 {
			s.w.counts[feat]++
		}
		s.w.ambush(s.machine)
		if !s.w.isStormy() || !s.w.oneIn(3) {
			s.found(s.disk.forking.base)
		}
	})
}

func (s *steward) resume() {
	if s.disk.forking != s.w.bucket.latest() {
		s.disk.forking = nil
		s.later(s.tend)
		return
	}
	s.rebase(func() {
		if s.disk.forking != nil {
			s.found(s.disk.forking.base)
			s.w.counts[forksResumed]++
		}
	})
}

func (m *machine) found(base history) {
	d := &m.disk
	m.install(base)
	d.currentEpoch, d.trust, d.forking, d.hasForgotten = zxid.Epoch(base.last().Zxid), ensemble.Founding, nil, false
}

// install puts a snapshot in place of the log.
func (m *machine) install(h history) {
	d, n := &m.disk, len(h)
	d.log, d.floor, d.synced, d.historyID = h[:n:n], n, n, d.historyID.Tentative()
	d.acceptedEpoch = max(d.acceptedEpoch, zxid.Epoch(h.last().Zxid))
	if m.w.forks {
		d.timeline = max(d.timeline, h.timeline())
	}
}

func (s *steward) rebase(change func()) { s.rebaseThen(change, func() { s.later(s.tend) }) }

func (s *steward) rebaseThen(change, then func()) {
	s.tell(func() {
		s.protocol.Rebase(func(last int64) (ensemble.Stored, error) {
			s.require(s.replica.service == nil && s.log.reported == len(s.disk.log), "it replaces a disk that is in use")
			s.require(last == s.disk.log.last().Zxid, "it is wrong about the end of its log")
			change()
			stored := s.load()
			s.log.flushed, s.log.reported = len(s.disk.log), len(s.disk.log)
			s.replica.applied, s.replica.base = len(s.disk.log), stored.Base
			s.soon(then) // As in the server, perhaps before the peer has taken the new disk in.
			return stored, nil
		})
	})
}
