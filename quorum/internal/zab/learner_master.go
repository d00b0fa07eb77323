package zab

import (
	"errors"
	"time"

	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// learnerMaster is what a leader and an observer master have in common: it syncs learners, and broadcasts to them.
type learnerMaster struct {
	*term
	// committed is the end of the history that learners are given as committed.
	// Until the broadcast begins, no replica acts on it.
	committed int64
	// What is encoded once for all learners of a kind, and not yet sent.
	toFollowers, toObservers []byte
}

// master is where a leader and an observer master differ in handling a learner.
type master interface {
	advance()
	countPromise(h *learnerHandler, currentEpoch int64)
	countAck(h *learnerHandler, z int64) error
	serveLearner(h *learnerHandler, packet *wire.Packet) (task Task, err error)
}

// master returns the leader or the observer master, or nil while the peer is neither.
func (p *Peer) master() master {
	switch {
	case p.leader != nil:
		return p.leader
	case p.observerMaster != nil:
		return p.observerMaster
	}
	return nil
}

func (m *learnerMaster) sendBroadcast() {
	for _, h := range m.handlers {
		b := m.toFollowers
		if h.Observer {
			b = m.toObservers
		}
		if len(b) > 0 && h.hearsBroadcast() {
			h.link.Send(b)
		}
	}
	m.toFollowers, m.toObservers = recycle(m.toFollowers), recycle(m.toObservers)
}

// send sends to one learner, behind all that has been broadcast.
func (m *learnerMaster) send(h *learnerHandler, b []byte) {
	m.sendBroadcast()
	h.link.Send(b)
}

func (m *learnerMaster) tellUpToDate(h *learnerHandler) {
	h.stage, h.heardAt, h.lag = upToDate, m.now, lag{}
	m.send(h, wire.Append(nil, wire.UpToDate, wire.None, nil))
}

// ping pings the learners, and drops those whose time has run out.
func (m *learnerMaster) ping(number int64) {
	ping := wire.Append(nil, wire.Ping, number, nil)
	for _, h := range m.handlers {
		if err := m.checkDeadline(h); err != nil {
			m.drop(h, err)
		} else if h.hearsBroadcast() {
			m.send(h, ping)
		}
	}
}

func (m *learnerMaster) checkDeadline(h *learnerHandler) error {
	switch {
	case h.stage != upToDate:
		if m.now-h.acceptedAt > m.initLimit()+m.syncLimit() {
			return errors.New("it did not sync within initLimit plus syncLimit")
		}
	case m.now-h.heardAt > m.syncLimit():
		return errors.New("it has been silent for syncLimit")
	case !h.Observer && h.lag.measure(h.logged, m.history.last, m.now) > m.syncLimit():
		return errors.New("it has not logged a proposal within syncLimit")
	}
	return nil
}

// lag notices a log that has stopped keeping up.
type lag struct {
	awaited int64
	since   time.Duration
}

// measure returns how long the log, now at logged, has been short of a zxid proposed earlier.
func (g *lag) measure(logged, last int64, now time.Duration) time.Duration {
	if logged >= g.awaited {
		*g = lag{last, now}
	}
	return now - g.since
}
