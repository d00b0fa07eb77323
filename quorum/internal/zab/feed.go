package zab

import (
	"errors"
	"time"

	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// feed gives a term's history to learners: a leader's, or an observer master's.
type feed struct {
	*term
	// committed is the end of the history that learners are given as committed.
	// Until the broadcast begins, no replica acts on it.
	committed int64
	// What is encoded once for all learners of a kind, and not yet sent.
	toFollowers, toObservers []byte
}

// host is where a leader and an observer master differ in dealing with a learner.
type host interface {
	advance()
	countPromise(h *handler, currentEpoch int64)
	countAck(h *handler, z int64) error
	serveLearner(h *handler, packet *wire.Packet) (errand Task, err error)
}

// host returns nil while the peer is neither.
func (p *Peer) host() host {
	switch {
	case p.leader != nil:
		return p.leader
	case p.relay != nil:
		return p.relay
	}
	return nil
}

func (f *feed) sendBroadcast() {
	for _, h := range f.handlers {
		b := f.toFollowers
		if h.Observer {
			b = f.toObservers
		}
		if len(b) > 0 && h.hearsBroadcast() {
			h.link.Send(b)
		}
	}
	f.toFollowers, f.toObservers = recycle(f.toFollowers), recycle(f.toObservers)
}

// send sends to one learner, behind all that has been broadcast.
func (f *feed) send(h *handler, b []byte) {
	f.sendBroadcast()
	h.link.Send(b)
}

func (f *feed) tellUpToDate(h *handler) {
	h.stage, h.heardAt, h.lag = upToDate, f.now, lag{}
	f.send(h, wire.Append(nil, wire.UpToDate, wire.None, nil))
}

// ping also drops the learners whose time has run out.
func (f *feed) ping(number int64) {
	ping := wire.Append(nil, wire.Ping, number, nil)
	for _, h := range f.handlers {
		if err := f.checkDeadline(h); err != nil {
			f.drop(h, err)
		} else if h.hearsBroadcast() {
			f.send(h, ping)
		}
	}
}

func (f *feed) checkDeadline(h *handler) error {
	switch {
	case h.stage != upToDate:
		if f.now-h.acceptedAt > f.initLimit()+f.syncLimit() {
			return errors.New("it did not sync within initLimit plus syncLimit")
		}
	case f.now-h.heardAt > f.syncLimit():
		return errors.New("it has been silent for syncLimit")
	case !h.Observer && h.lag.measure(h.logged, f.history.last, f.now) > f.syncLimit():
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
