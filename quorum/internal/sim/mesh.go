package sim

import (
	"os"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// These are package mesh's.
const (
	shortestRedial, longestRedial = 20 * time.Millisecond, time.Second
	knockWait                     = 200 * time.Millisecond
	maxSilence                    = 10 * time.Second
)

// mesh carries election messages as package mesh does. The higher id dials and
// the lower knocks; a message may be skipped for a newer one; the newest is sent
// again on each connection; and Reachable brackets a connection's messages.
type mesh struct{ lines []*line }

// line is a process's dealings with one other machine.
type line struct {
	p      *process
	remote *machine
	socket *socket // Nil while there is no connection.
	newest []byte

	isSeeking bool
	wait      time.Duration
}

func newMesh(p *process) *mesh {
	m := &mesh{}
	for _, remote := range p.w.machines {
		l := &line{p: p, remote: remote}
		m.lines = append(m.lines, l)
		if remote != p.machine {
			l.seek()
		}
	}
	return m
}

func (m *mesh) send(to int64, msg []byte) {
	l := m.lines[to-1]
	s := l.socket
	if s != nil || !l.remote.unlisted {
		l.newest = msg
	}
	if s == nil {
		return
	}
	if n := len(s.outbox); n > 0 && !s.isClosed && s.err == nil && l.p.w.oneIn(2) {
		s.outbox = s.outbox[:n-1]
	}
	s.send(msg)
}

// seek keeps calling a listed peer until there is a connection. A voter leaves that to an observer.
func (l *line) seek() {
	if l.isSeeking || l.remote.unlisted || l.remote.observer && !l.p.observer && !l.p.w.reconfigurable {
		return
	}
	l.isSeeking = true
	l.p.after(l.wait+l.p.latencyTo(l.remote), func() {
		l.isSeeking = false
		if l.socket != nil {
			return
		}
		l.wait = min(max(2*l.wait, shortestRedial), longestRedial)
		if l.remote.id < l.p.id {
			l.dial()
		} else {
			l.knock()
		}
		if l.socket == nil {
			l.seek()
		}
	})
}

// opposite returns the remote process's line to this one, or nil if a call would fail.
func (l *line) opposite() *line {
	if l.remote.process == nil || !l.p.canReach(l.remote) {
		return nil
	}
	return l.remote.process.mesh.lines[l.p.id-1]
}

func (l *line) knock() {
	if far := l.opposite(); far != nil {
		l.wait = max(l.wait, knockWait)
		known := far.socket
		far.p.after(l.p.latencyTo(l.remote), func() {
			if far.socket == nil || far.socket == known || far.p.w.oneIn(4) { // Or else a dial has answered it.
				far.hangUp()
				far.dial()
			}
		})
	}
}

func (l *line) dial() {
	if far := l.opposite(); far != nil {
		s := l.p.newSocket(l.remote)
		accepted := s.connect()
		far.p.after(l.p.latencyTo(l.remote), func() { far.adopt(accepted) })
		l.adopt(s)
	}
}

func (l *line) adopt(s *socket) {
	l.hangUp()
	l.socket = s
	if l.newest != nil {
		s.send(l.newest)
	}
	l.report(true)
	l.keepAlive(s)
	l.p.after(longestRedial, func() {
		if l.socket == s {
			l.wait = shortestRedial
		}
	})
	s.onReadable = func() { l.read(s) }
	l.read(s)
}

func (l *line) keepAlive(s *socket) {
	l.p.w.after(maxSilence, func() {
		switch {
		case s.isClosed:
		case s.far.isClosed || !l.p.canReach(l.remote):
			s.vanish()
			s.fail(os.ErrDeadlineExceeded)
		default:
			l.keepAlive(s)
		}
	})
}

func (l *line) read(s *socket) {
	p := l.p
	if l.socket != s {
		return
	}
	for _, msg := range s.inbox {
		l.trace(msg)
		p.enter()
		p.protocol.Election.Receive(l.remote.id, msg)
		p.leave()
	}
	s.inbox = s.inbox[:0]
	if s.err != nil {
		l.hangUp()
	}
}

func (l *line) trace(msg []byte) {
	if l.p.w.Trace != nil {
		n, _ := wire.ParseNotification(msg) // Its sender has checked it.
		l.p.tracef("hears %v: %s for %d at %s of epoch %d, round %d, serving %t",
			l.remote, n.Role.Mode(), n.Leader, zxid.Hex(n.Zxid), n.Epoch, n.Round, n.Serving)
	}
}

func (l *line) hangUp() {
	if l.socket == nil {
		return
	}
	l.socket.close()
	l.socket = nil
	if l.remote.unlisted {
		l.newest = nil
	}
	l.report(false)
	l.seek()
}

func (l *line) report(up bool) {
	l.p.tracef("reaches %v: %t", l.remote, up)
	l.p.enter()
	l.p.protocol.Election.Reachable(l.remote.id, up)
	l.p.leave()
}
