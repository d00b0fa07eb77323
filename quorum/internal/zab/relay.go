package zab

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// relay is a serving follower's work as an observer master. It gives observers
// what the leader has committed, and passes their requests up as its own.
type relay struct {
	feed
	up *learner
}

// AcceptObserver takes a link that was dialled to the observer-master port.
func (p *Peer) AcceptObserver(link Link) {
	if p.relay == nil {
		link.Close()
		return
	}
	p.handlers = append(p.handlers, &handler{link: link, acceptedAt: p.now})
}

func (l *learner) beginRelay() {
	if l.role == ensemble.Following && l.cfg.ObserverMasterPort != 0 {
		l.relay = &relay{feed{term: l.term, committed: l.committed}, l}
	}
}

// advance takes each observer as far as it can go. None waits for a quorum.
func (r *relay) advance() {
	for _, h := range r.handlers {
		switch {
		case h.stage == introduced && !h.Observer:
			r.drop(h, errors.New("it is no observer, yet dialled observerMasterPort"))
		case h.stage == introduced && h.AcceptedEpoch > r.epoch:
			r.drop(h, fmt.Errorf("it has accepted epoch %d, and ours is %d", h.AcceptedEpoch, r.epoch))
		case h.stage == introduced:
			h.stage = offered
			r.send(h, r.leaderInfo())
		case h.stage == unsynced:
			r.synchronize(h)
		case h.stage == synced:
			r.tellUpToDate(h)
		}
	}
}

func (r *relay) countPromise(*handler, int64) { r.advance() }

func (r *relay) countAck(*handler, int64) error { return nil }

// inform passes on the leader's commit, before the history may drop its entry.
func (r *relay) inform(commit *wire.Packet) {
	if len(r.handlers) > 0 {
		for _, e := range r.history.between(r.committed, commit.Zxid) {
			if commit.Type == wire.CommitAndActivate && e.Zxid == commit.Zxid {
				r.toObservers = wire.Append(r.toObservers, wire.InformAndActivate, e.Zxid, slices.Concat(commit.Data, e.Data))
			} else {
				r.toObservers = wire.Append(r.toObservers, wire.Inform, e.Zxid, e.Data)
			}
		}
	}
	r.committed = max(r.committed, commit.Zxid)
}

func (r *relay) serveLearner(h *handler, packet *wire.Packet) (Task, error) {
	up := r.up
	switch packet.Type {
	case wire.Ack:
	case wire.Request:
		req, err := packet.Request()
		if err != nil {
			return Task{}, err
		}
		if req.Op == int32(proto.OpSync) {
			up.forwardSync(h, req, true)
		} else {
			up.Forward(req)
		}
	case wire.Ping, wire.Revalidate: // A leader takes a PING's sessions at any time.
		sessions, err := packet.Sessions()
		if err != nil || len(sessions) == 0 {
			return Task{}, err
		}
		up.out = wire.AppendSessions(up.out, packet.Type, packet.Zxid, sessions...)
		if packet.Type == wire.Revalidate {
			up.claims = append(up.claims, h)
		}
	default:
		return Task{}, errOutOfTurn
	}
	return Task{}, nil
}

// askers holds who waits for each of the leader's answers of one kind: an
// observer, or with nil, this server.
type askers []*handler

func (a *askers) take() (oldest *handler) {
	if len(*a) > 0 {
		oldest, *a = (*a)[0], (*a)[1:]
	}
	return oldest
}

// passAnswer gives an observer the leader's answer, behind the commits that came before it.
func (r *relay) passAnswer(h *handler, answer *wire.Packet) {
	if h.stage != dropped {
		r.send(h, wire.Append(nil, answer.Type, answer.Zxid, answer.Data))
	}
}
