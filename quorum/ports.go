package quorum

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/transport"
	"github.com/paddock-zk/paddock/quorum/internal/zab"
)

// port is where learners call. It stays open between terms, so that a port in
// use is found at the start, and a learner that decides first need not redial.
type port struct {
	name    string
	addrsOf func(self ensemble.Member) []string
	hand    func(*zab.Peer, zab.Link) // Gives Zab a link that was dialled to it.

	addrs     []string
	listeners transport.Listeners // Guarded by the peer's lock, once that runs.
}

func newPorts(cfg *ensemble.Config) []*port {
	masterAddrs := func(self ensemble.Member) []string {
		if self.Observer || cfg.ObserverMasterPort == 0 {
			return nil
		}
		return self.AsObserverMaster(cfg.ObserverMasterPort).QuorumAddrs()
	}
	return []*port{
		{name: "the quorum port", addrsOf: ensemble.Member.QuorumAddrs, hand: (*zab.Peer).Accept},
		{name: "observerMasterPort", addrsOf: masterAddrs, hand: (*zab.Peer).AcceptObserver},
	}
}

// bind opens a port where self has it, in place of where it was.
func (p *Peer) bind(port *port, self ensemble.Member) (moved bool, err error) {
	addrs := transport.BindAddrs(&p.cfg, port.addrsOf(self))
	if slices.Equal(addrs, port.addrs) {
		return false, nil
	}
	port.listeners.Close() // The new addresses may overlap the old.
	listeners, err := transport.Listen(&p.cfg, port.name, net.ListenConfig{}, addrs, p.logger)
	if err != nil {
		return false, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	port.addrs, port.listeners = addrs, listeners
	if p.closed {
		listeners.Close()
	}
	return true, nil
}

func (p *Peer) closePorts() {
	for _, port := range p.ports {
		port.listeners.Close()
	}
}

// ownLine returns where a peer listens under a membership, given its last line.
func ownLine(last ensemble.Member, active ensemble.Members) ensemble.Member {
	self, listed := active.Find(last.ID)
	if !listed {
		return last
	}
	if ensemble.IsWildcard(last.Host) { // Its name may be a proxy's.
		self.Host = last.Host
	}
	return self
}

// Listens reports whether any of a member's election ports takes a connection.
// It waits up to patience for each.
func Listens(m ensemble.Member, patience time.Duration) bool {
	addrs := m.ElectionAddrs()
	ctx, cancel := context.WithTimeout(context.Background(), patience*time.Duration(len(addrs)))
	defer cancel()
	conn, _, err := transport.Dial(ctx, &ensemble.Config{}, addrs)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// follow brings the sockets into line with a membership.
func (p *Peer) follow(active, next ensemble.Membership) error {
	self := ownLine(p.self, active.Members)
	for _, port := range p.ports {
		if moved, err := p.bind(port, self); err != nil {
			return err
		} else if moved {
			p.accept(port)
		}
	}
	p.self = self
	transport.Expect(&p.cfg, slices.Concat(active.Members, next.Members))
	return p.mesh.SetMembers(self, active.Members, next.Members)
}

func (p *Peer) accept(port *port) {
	port.listeners.Serve(&p.running, "learners", p.logger, func(socket net.Conn) {
		l, greeted := p.newLink(), p.handshakes.Enter(socket)
		p.enter()
		port.hand(p.protocol.Zab, l)
		p.leave()
		p.running.Go(func() { p.takeLearner(l, socket, greeted) })
	})
}
