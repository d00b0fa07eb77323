package quorum

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/link"
	"github.com/paddock-zk/paddock/quorum/internal/transport"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
	"github.com/paddock-zk/paddock/quorum/internal/zab"
)

const (
	// maxQueued is how far the other end of a link may fall behind. It must hold
	// the window, and what is proposed while a snapshot is on its way.
	maxQueued   = 256 << 20
	acceptRetry = 100 * time.Millisecond
)

// listen opens the quorum port. It stays open between terms, so that a port in
// use is found at the start, and a learner that decides first need not redial.
func listen(cfg ensemble.Config, self ensemble.Member) (net.Listener, error) {
	addr := self.QuorumAddr()
	if cfg.ListenOnAllIPs {
		addr = ":" + strconv.Itoa(self.QuorumPort)
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("cannot open the quorum port of server.%d: %w; check that myid is this server's and "+
			"the port is free, and set quorumListenOnAllIPs=true if the address belongs to a proxy or NAT", cfg.ID, err)
	}
	return listener, nil
}

// follow brings the sockets into line with a membership.
func (p *Peer) follow(active, next ensemble.Membership) error {
	self, listed := active.Find(p.cfg.ID)
	if !listed {
		self = p.self
	} else if p.self.IsWildcard() { // Its name may be a proxy's.
		self.Host = p.self.Host
	}
	if self.QuorumPort != p.self.QuorumPort || self.Host != p.self.Host && !p.cfg.ListenOnAllIPs {
		if err := p.moveQuorumPort(self); err != nil {
			return err
		}
	}
	p.self = self
	transport.Expect(&p.cfg, slices.Concat(active.Members, next.Members))
	return p.mesh.SetMembers(self, active.Members, next.Members)
}

func (p *Peer) moveQuorumPort(self ensemble.Member) error {
	p.listener.Close() // The new address may overlap the old.
	listener, err := listen(p.cfg, self)
	if err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return listener.Close()
	}
	p.listener = listener
	p.accept(listener)
	return nil
}

func (p *Peer) accept(listener net.Listener) { p.running.Go(func() { p.acceptAll(listener) }) }

func (p *Peer) acceptAll(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			p.logger.Error("cannot accept learners; if files ran out, raise ulimit -n", "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		l := p.newLink()
		p.enter()
		p.core.Zab.Accept(l)
		p.leave()
		p.running.Go(func() {
			p.carry(l, wire.Reader{}, func(ctx context.Context) (net.Conn, error) { return p.admit(ctx, conn) })
		})
	}
}

// admit readies a learner's connection. Zab's own deadline ends a handshake that hangs.
func (p *Peer) admit(ctx context.Context, socket net.Conn) (net.Conn, error) {
	conn, err := transport.Accept(ctx, &p.cfg, socket)
	if err == nil {
		conn, err = transport.Vet(ctx, &p.cfg, conn)
	}
	if err != nil && !errors.Is(err, io.EOF) && ctx.Err() == nil { // A health check connects and says nothing.
		p.logger.Warn("refused a connection to the quorum port", "from", socket.RemoteAddr(), "reason", err)
	}
	return conn, err
}

// dial is called under the lock. Zab's own deadline ends a dial that hangs.
func (p *Peer) dial(leader ensemble.Member) zab.Link {
	l := p.newLink()
	p.running.Go(func() {
		p.carry(l, wire.Reader{ReadSnapshot: p.replica.ReadSnapshot}, func(ctx context.Context) (net.Conn, error) {
			conn, err := transport.Dial(ctx, &p.cfg, leader.QuorumAddr())
			if err != nil {
				return nil, err
			}
			return conn, transport.LogIn(ctx, &p.cfg, conn, leader.QuorumAddr())
		})
	})
	return l
}

func (p *Peer) newLink() *link.Link { return link.New(maxQueued + p.maxTxnSize) }

// carry gives Zab a link's packets, and then its end.
func (p *Peer) carry(l *link.Link, r wire.Reader, connect func(context.Context) (net.Conn, error)) {
	cause := l.Run(connect, func(in *bufio.Reader) error {
		r.In, r.MaxTxnSize = in, p.maxTxnSize
		for {
			packets, err := r.ReadBatch()
			if len(packets) > 0 {
				p.deliver(l, packets)
			}
			if err != nil {
				return err
			}
		}
	})
	p.enter()
	defer p.leave()
	p.core.Zab.Lost(l, cause)
}

func (p *Peer) deliver(l *link.Link, packets []wire.Packet) {
	p.enter()
	defer p.mu.Unlock()
	for len(packets) > 0 {
		var errand zab.Task
		if packets, errand = p.core.Zab.Receive(l, packets); errand.Run != nil {
			p.leave()
			_ = errand.Run() // An errand never fails.
			p.enter()
			errand.Done()
		}
	}
	p.settle()
	for p.core.Zab.IsBacklogged() {
		p.caughtUp.Wait()
	}
}
