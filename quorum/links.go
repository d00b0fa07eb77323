package quorum

import (
	"bufio"
	"context"
	"math"
	"net"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/transport"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
	"github.com/paddock-zk/paddock/quorum/internal/zab"
)

// maxQueued is how far the other end of a link may fall behind. It must hold
// the window, and what is proposed while a snapshot is on its way.
const maxQueued = 256 << 20

const (
	// maxGreeting bounds a packet from a caller that has not said who it is.
	maxGreeting = 64 << 10
	// learnerRoom is what a learner's packet may hold beyond the largest transaction: the
	// sessions in a ping, a request's identities, or a request under a higher jute.maxbuffer.
	learnerRoom = 64 << 20
	// A leader's packets have no bound, as its history may date from a higher jute.maxbuffer.
	maxLeaderPacket = math.MaxInt
)

// acceptLearner returns a port's handler, which gives each learner's link to Zab through accept.
func (p *Peer) acceptLearner(accept func(zab.Link)) func(net.Conn) {
	return func(socket net.Conn) {
		l, greeted := p.newLink(), p.handshakes.Enter(socket)
		p.enter()
		accept(l)
		p.leave()
		p.running.Go(func() {
			defer greeted()
			r := &wire.Reader{MaxSize: maxGreeting}
			p.carry(l, r, func(ctx context.Context) (net.Conn, error) { return p.admit(ctx, socket) }, func() {
				greeted()
				r.MaxSize = p.maxTxnSize + learnerRoom
			})
		})
	}
}

// admit readies a learner's connection. Zab's own deadline ends a handshake that hangs.
func (p *Peer) admit(ctx context.Context, socket net.Conn) (net.Conn, error) {
	conn, err := transport.Accept(ctx, &p.cfg, socket, nil)
	if err != nil && !transport.IsHangUp(err) && ctx.Err() == nil {
		p.logger.Warn("refused a connection to the quorum port", "from", socket.RemoteAddr(), "to", socket.LocalAddr(), "reason", err)
	}
	return conn, err
}

// dial is called under the lock. Zab's own deadline ends a dial that hangs.
func (p *Peer) dial(leader ensemble.Member) zab.Link {
	l := p.newLink()
	r := &wire.Reader{MaxSize: maxLeaderPacket, ChecksRecords: true, ReadSnapshot: p.replica.ReadSnapshot}
	connect := func(ctx context.Context) (net.Conn, error) {
		return transport.Dial(ctx, &p.cfg, leader.QuorumAddrs(), nil)
	}
	p.running.Go(func() { p.carry(l, r, connect, func() {}) })
	return l
}

func (p *Peer) newLink() *transport.Link { return transport.NewLink(maxQueued + p.maxTxnSize) }

// carry gives Zab a link's packets, and then its end. It calls heard before each batch.
func (p *Peer) carry(l *transport.Link, r *wire.Reader, connect func(context.Context) (net.Conn, error), heard func()) {
	cause := l.Run(connect, func(in *bufio.Reader) error {
		r.In = in
		for {
			packets, err := r.ReadBatch()
			if len(packets) > 0 {
				heard()
				p.deliver(l, packets)
			}
			if err != nil {
				return err
			}
		}
	})
	p.enter()
	defer p.leave()
	p.protocol.Zab.Lost(l, cause)
}

// deliver gives Zab a batch. It returns only once the link may read on.
func (p *Peer) deliver(l *transport.Link, packets []wire.Packet) {
	p.enter()
	defer p.mu.Unlock()
	for len(packets) > 0 {
		var task zab.Task
		if packets, task = p.protocol.Zab.Receive(l, packets); task.Run != nil {
			p.leave()
			_ = task.Run() // Such a task never fails.
			p.enter()
			task.Done()
		}
	}
	p.settle()
	for p.protocol.Zab.IsBacklogged() {
		p.caughtUp.Wait()
	}
}
