package sim

import (
	"cmp"
	"os"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/election"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

const maxSilence = election.MaxSilence

// mesh carries election messages over simulated sockets. As in the real mesh,
// an [election.Connection] for each peer makes the decisions.
type mesh struct {
	self  ensemble.Member
	peers []*meshPeer // By id, from 1.
}

// meshPeer carries out the steps of one connection.
type meshPeer struct {
	p      *process
	remote *machine
	member *ensemble.Member     // Nil while it is not listed.
	state  *election.Connection // Nil while it is forgotten.
	socket *socket              // The open connection, or nil.
	call   *socket              // The peer's latest, until it is accepted.
	steps  int                  // How many have ended.
}

func newMesh(p *process) *mesh {
	m := &mesh{self: p.config.Self()}
	for _, remote := range p.w.machines {
		m.peers = append(m.peers, &meshPeer{p: p, remote: remote})
	}
	cfg := p.configure()
	m.setMembers(cfg.Members, cfg.Next.Members)
	return m
}

func (m *mesh) setMembers(active, next ensemble.Members) {
	if self, listed := active.Find(m.self.ID); listed {
		m.self = self
	}
	members := slices.Concat(active, next)
	for _, l := range m.peers {
		l.member = nil
		if member, listed := members.Find(l.remote.id); listed && member.ID != m.self.ID {
			l.member, l.state = &member, cmp.Or(l.state, new(election.Connection))
		}
		if l.state != nil {
			l.state.Relisted()
			l.p.soon(l.next)
		}
	}
}

func (m *mesh) send(to int64, msg []byte) {
	if l := m.peers[to-1]; l.state != nil {
		l.state.Post(msg)
		l.write()
	}
}

// next begins the step that is due, if one is.
func (l *meshPeer) next() {
	if l.state == nil {
		return
	}
	p, steps := l.p, l.steps
	switch step, deadline := l.state.Next(p.w.now, p.mesh.self, l.member); step {
	case election.Wait:
		if deadline < never {
			p.after(deadline-p.w.now, l.next)
		}
	case election.Forget:
		l.state = nil
	case election.Accept:
		l.open(l.call)
	default:
		p.after(p.latencyTo(l.remote), func() {
			if l.steps == steps {
				l.dial(step == election.Knock)
			}
		})
	}
}

func (l *meshPeer) dial(isKnock bool) {
	p := l.p
	if l.remote.process == nil || !p.canReach(l.remote) {
		l.end()
		return
	}
	l.state.Reached()
	far := l.remote.process.mesh.peers[p.id-1]
	if isKnock {
		far.p.after(p.latencyTo(l.remote), func() { far.called(nil) })
		l.state.Knocked()
		l.end()
		return
	}
	s := p.newSocket(l.remote)
	accepted := s.connect()
	far.p.after(p.latencyTo(l.remote), func() { far.called(accepted) })
	l.open(s)
}

// called takes the peer's connection, or with nil its knock.
func (l *meshPeer) called(s *socket) {
	l.state, l.call = cmp.Or(l.state, new(election.Connection)), s
	if l.state.Called(s == nil); l.state.IsObsolete() {
		l.end()
	} else {
		l.next()
	}
}

func (l *meshPeer) open(s *socket) {
	l.socket = s
	l.state.Opened(l.p.w.now)
	l.write()
	l.report(true)
	l.keepAlive(s)
	s.onReadable = func() { l.read(s) }
	l.read(s)
}

// write may skip an earlier message, as a writer that wakes late does.
func (l *meshPeer) write() {
	s := l.socket
	if s == nil {
		return
	}
	if n := len(s.outbox); n > 0 && !s.isClosed && s.err == nil && l.p.w.oneIn(2) {
		s.outbox = s.outbox[:n-1]
	}
	if msg := l.state.Take(); msg != nil {
		s.send(msg)
	}
}

func (l *meshPeer) keepAlive(s *socket) {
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

func (l *meshPeer) read(s *socket) {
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
		l.end()
	}
}

func (l *meshPeer) trace(msg []byte) {
	if l.p.w.Trace != nil {
		n, _ := wire.ParseNotification(msg) // Its sender has checked it.
		l.p.tracef("hears %v: %s for %d at %s of epoch %d, round %d, serving %t",
			l.remote, n.Role.Mode(), n.Leader, zxid.Hex(n.Zxid), n.Epoch, n.Round, n.Serving)
	}
}

// end ends the step under way, and goes on to the next.
func (l *meshPeer) end() {
	if s := l.socket; s != nil {
		l.socket = nil
		s.close()
		l.report(false)
	}
	l.steps++
	l.state.End(l.p.w.now)
	l.next()
}

func (l *meshPeer) report(up bool) {
	l.p.tracef("reaches %v: %t", l.remote, up)
	l.p.enter()
	l.p.protocol.Election.Reachable(l.remote.id, up)
	l.p.leave()
}

// meshReplica keeps the mesh in step with the membership that the replica stores.
type meshReplica struct{ *replica }

func (r meshReplica) SetMembers(active, next ensemble.Membership) error {
	err := r.replica.SetMembers(active, next)
	if err == nil {
		r.mesh.setMembers(active.Members, next.Members)
	}
	return err
}
