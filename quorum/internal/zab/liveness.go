package zab

import (
	"errors"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// This file notices a peer that is silent, or whose log is stuck. It counts this
// peer's own heartbeats and not the time, so a stall of this peer is held against
// no other. Yet each heartbeat counts, so one that is cut off always finds out.

const beatsPerTick = 2

func (p *Peer) nextBeat() time.Duration { return p.now + max(p.cfg.Tick/beatsPerTick, 1) }

func (p *Peer) syncBeats() int    { return beatsPerTick * p.cfg.SyncLimit }
func (p *Peer) catchUpBeats() int { return beatsPerTick * (p.cfg.InitLimit + p.cfg.SyncLimit) }

// silence counts the heartbeats since a link's last packet: those at which it was being read, and the others.
type silence struct{ listening, backlogged int }

func (s *silence) count(isBacklogged bool) {
	if isBacklogged {
		s.backlogged++
	} else {
		s.listening++
	}
}

var (
	errSilent = errors.New("it has been silent for syncLimit")
	// errUnread bounds the time in which a peer cannot tell whether it is cut off.
	errUnread = errors.New("this server has been too busy to read from it for initLimit plus syncLimit: check this server's disk and load")
)

// lag notices a log that has stopped keeping up.
type lag struct {
	awaited int64
	beats   int
}

// count returns for how many heartbeats the log, now at logged, has been short of a zxid proposed earlier.
func (g *lag) count(logged, last int64) int {
	if g.beats++; logged >= g.awaited {
		*g = lag{awaited: last}
	}
	return g.beats
}

// heartbeat pings the learners and enforces every deadline.
func (l *leader) heartbeat() {
	l.heartbeatAt = l.nextBeat()
	if l.phase != broadcast && l.now >= l.giveUpAt {
		l.End(errors.New("no quorum joined within initLimit"))
		return
	}
	if l.ownLag.count(l.history.logged, l.history.last) > l.syncBeats() {
		l.End(errors.New("this server's log has not synced within syncLimit: check its disk"))
		return
	}
	if l.isQuorum(func(h *learnerHandler) bool { return h.stage == upToDate && h.silence == silence{} }) {
		l.noteContact()
	}
	if l.dropOverdue(); !l.over {
		l.reviewLead()
	}
	l.pings++
	l.ping(l.pings)
}

func (m *learnerMaster) ping(number int64) {
	for _, h := range m.handlers {
		if h.hearsBroadcast() {
			m.sendPing(h, number)
		}
	}
}

// dropOverdue counts a heartbeat against each learner, and drops those whose time has run out.
func (m *learnerMaster) dropOverdue() {
	for _, h := range m.handlers {
		if err := m.countBeat(h); err != nil {
			m.drop(h, err)
		}
	}
}

func (m *learnerMaster) countBeat(h *learnerHandler) error {
	if h.stage != upToDate {
		if h.syncingBeats++; h.syncingBeats > m.catchUpBeats() {
			return errors.New("it did not sync within initLimit plus syncLimit")
		}
		return nil
	}
	h.beatsInStep++
	isBacklogged := m.isInboxFull(h)
	switch h.silence.count(isBacklogged); {
	case h.silence.backlogged > m.catchUpBeats():
		return errUnread
	case h.silence.listening > m.syncBeats():
		return errSilent
	case !isBacklogged && !h.Observer && h.lag.count(h.logged, m.history.last) > m.syncBeats():
		return errors.New("it has not logged a proposal within syncLimit")
	}
	return nil
}

// A learner's ping that answers none has one of these in place of the leader's number. Apache ignores it.
const (
	unasked = 0
	// awaitingReplica says that the learner has logged all that it has read, and reads on once its replica has caught up.
	awaitingReplica = wire.None
)

// leaseEnd is the one deadline that goes by the clock.
func (l *learner) leaseEnd() time.Duration {
	if !l.cfg.IsLeased || l.stage != toldUpToDate {
		return never
	}
	return l.heardAt + time.Duration(l.cfg.SyncLimit)*l.cfg.Tick
}

// heartbeat leaves a leader that is silent. It also pings unasked if the leader's pings wait behind other packets.
func (l *learner) heartbeat() {
	l.deadline = l.nextBeat()
	isBacklogged := l.isBacklogged()
	switch l.silence.count(isBacklogged); {
	case l.silence.backlogged > l.catchUpBeats():
		l.End(errUnread)
	case l.stage == toldUpToDate && l.silence.listening > l.syncBeats():
		l.End(errSilent)
	case l.silence.listening > l.catchUpBeats(): // A snapshot arrives as one packet, so it gets all the time that the leader allows.
		l.End(errors.New("it did not sync this server within initLimit"))
	case l.hasAnswered:
	case isBacklogged && l.history.logged == l.history.last:
		l.ping(awaitingReplica)
	default:
		l.ping(unasked)
	}
	if l.hasAnswered = false; l.observerMaster != nil {
		l.observerMaster.dropOverdue()
	}
	l.Flush()
}

// ping tells the leader which sessions have been heard from.
func (l *learner) ping(number int64) {
	if l.stage < acknowledged {
		return // Apache would take it for the ACK of NEWLEADER.
	}
	var heard []ensemble.Session
	if l.service != nil {
		heard = l.service.(ensemble.LearnerService).TakeTouched()
	}
	l.out = wire.AppendSessions(l.out, wire.Ping, number, heard...)
	if l.observerMaster != nil {
		l.observerMaster.ping(max(number, unasked))
	}
}
