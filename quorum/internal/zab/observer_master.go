package zab

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// observerMaster is a follower that serves observers. It gives them
// what the leader has committed, and passes their requests up, with the numbers of their links if the leader can use those.
type observerMaster struct {
	learnerMaster
	upstream *learner
}

// AcceptObserver takes a link that was dialled to the observer-master port.
func (p *Peer) AcceptObserver(link LearnerLink) {
	if p.observerMaster == nil {
		link.Close()
		return
	}
	p.addHandler(link)
}

func (l *learner) beginObserverMaster() {
	if l.role == ensemble.Following && l.cfg.ObserverMasterPort != 0 {
		l.observerMaster = &observerMaster{learnerMaster{term: l.term, committed: l.committed}, l}
	}
}

// advance takes each observer as far as it can go. None waits for a quorum.
func (m *observerMaster) advance() {
	for _, h := range m.handlers {
		switch {
		case h.stage == introduced && !h.Observer:
			m.drop(h, errors.New("it is no observer, yet dialled observerMasterPort"))
		case h.stage == introduced && h.AcceptedEpoch > m.epoch:
			m.drop(h, fmt.Errorf("it has accepted epoch %d, and ours is %d", h.AcceptedEpoch, m.epoch))
		case h.stage == introduced:
			h.stage = offered
			m.send(h, m.leaderInfo())
		case h.stage == unsynced:
			m.synchronize(h)
		case h.stage == synced:
			m.tellUpToDate(h)
		}
	}
}

func (m *observerMaster) countPromise(*learnerHandler, int64) { m.advance() }

func (m *observerMaster) countAck(*learnerHandler, int64) error { return nil }

// inform passes on the leader's commit, before the history may drop its entry.
func (m *observerMaster) inform(commit *wire.Packet) {
	if len(m.handlers) > 0 {
		for _, e := range m.history.between(m.committed, commit.Zxid) {
			if commit.Type == wire.CommitAndActivate && e.Zxid == commit.Zxid {
				m.toObservers = wire.Append(m.toObservers, wire.InformAndActivate, e.Zxid, slices.Concat(commit.Data, e.Data))
			} else {
				m.toObservers = wire.Append(m.toObservers, wire.Inform, e.Zxid, e.Data)
			}
		}
	}
	m.committed = max(m.committed, commit.Zxid)
}

func (m *observerMaster) serveLearner(h *learnerHandler, packet *wire.Packet) error {
	up, relay := m.upstream, int64(wire.None)
	if m.leaderHandsOver {
		relay = h.number
	}
	switch packet.Type {
	case wire.Ack:
	case wire.Request:
		req, err := packet.Request()
		if err != nil {
			return err
		}
		if req.Op == int32(proto.OpSync) {
			up.forwardSync(h, req, true)
		} else {
			up.out = wire.AppendRelayed(up.out, relay, req)
		}
	case wire.Ping, wire.Revalidate: // A leader takes a PING's sessions at any time.
		sessions, err := packet.Sessions()
		if err != nil || len(sessions) == 0 {
			return err
		}
		z := relay
		if packet.Type == wire.Ping {
			z = unasked // The observer's number says nothing of this server.
		}
		up.out = wire.AppendSessions(up.out, packet.Type, z, sessions...)
		if packet.Type == wire.Revalidate {
			up.revalidations = append(up.revalidations, h)
		}
	default:
		return errOutOfTurn
	}
	return nil
}

// waiters holds who waits for each of the leader's answers of one kind: an
// observer, or with nil, this server.
type waiters []*learnerHandler

func (a *waiters) take() (oldest *learnerHandler) {
	if len(*a) > 0 {
		oldest, *a = (*a)[0], (*a)[1:]
	}
	return oldest
}

// passAnswer gives an observer the leader's answer, behind the commits that came before it.
func (m *observerMaster) passAnswer(h *learnerHandler, answer *wire.Packet) {
	if h.stage != dropped {
		m.send(h, wire.Append(nil, answer.Type, answer.Zxid, answer.Data))
	}
}
