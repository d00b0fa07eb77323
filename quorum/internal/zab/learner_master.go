package zab

import (
	"github.com/paddock-zk/paddock/internal/base"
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
	serveLearner(h *learnerHandler, packet *wire.Packet) error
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
	m.toFollowers, m.toObservers = base.RecycleBytes(m.toFollowers), base.RecycleBytes(m.toObservers)
}

// send sends to one learner, behind all that has been broadcast.
func (m *learnerMaster) send(h *learnerHandler, b []byte) {
	m.sendBroadcast()
	h.link.Send(b)
}

func (m *learnerMaster) tellUpToDate(h *learnerHandler) {
	h.stage, h.silence, h.lag = upToDate, silence{}, lag{}
	if h.logged < m.history.base { // It has yet to read much that was proposed while it synced.
		h.lag = lag{awaited: m.history.last, beats: m.syncBeats() - m.catchUpBeats()}
	}
	m.send(h, wire.Append(nil, wire.UpToDate, wire.None, nil))
}
