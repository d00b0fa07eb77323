package transport

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	minWait = 20 * time.Millisecond
	maxWait = time.Second
	// A knock that crosses the call back ends it, so each gets time to be answered.
	knockWait = 200 * time.Millisecond
)

// call is a peer's approach: a connection from a higher id, or a lower one's knock.
type call struct {
	conn  net.Conn
	addrs []string // Where one who knocked says it listens; may be empty.
}

func (c *call) discard() {
	if c != nil && c.conn != nil {
		c.conn.Close()
	}
}

// meshPeer is the mesh's dealings with one peer, which one goroutine conducts.
type meshPeer struct {
	mesh     *Mesh
	id       int64
	called   base.Signal   // Signals a new call.
	posted   base.Signal   // Signals a new message.
	relisted base.Signal   // Signals a change of the server list.
	wait     time.Duration // Before the next try.
	warned   bool          // Of the present outage.

	// Guarded by mesh.mu.
	call   *call              // The latest, until it is taken up.
	hangUp context.CancelFunc // Ends what a new call makes obsolete.
	newest []byte             // Framed.
	unsent bool
}

func newMeshPeer(m *Mesh, id int64) *meshPeer {
	return &meshPeer{
		mesh: m, id: id, hangUp: func() {},
		called: base.NewSignal(), posted: base.NewSignal(), relisted: base.NewSignal(),
	}
}

// putCall needs mesh.mu. A peer calls only when it has no connection, so ours is dead.
func (l *meshPeer) putCall(c *call) {
	l.call.discard()
	l.call = c
	l.hangUp()
	l.called.Send()
}

func (l *meshPeer) takeCall() *call {
	l.mesh.mu.Lock()
	defer l.mesh.mu.Unlock()
	select {
	case <-l.called:
	default:
	}
	c := l.call
	l.call = nil
	return c
}

// untilCall returns a context that the peer's next call ends, or one that waits.
func (l *meshPeer) untilCall() (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(l.mesh.ctx)
	l.mesh.mu.Lock()
	defer l.mesh.mu.Unlock()
	l.hangUp = cancel
	if l.call != nil {
		cancel()
	}
	return ctx, cancel
}

// run serves a peer for as long as it is listed, or calls.
func (l *meshPeer) run() {
	for l.mesh.ctx.Err() == nil && !l.mesh.dismiss(l) {
		if peer, listed := l.mesh.member(l.id); listed {
			l.seek(peer)
		} else if c := l.takeCall(); c != nil && c.conn != nil {
			l.serve(c.conn)
		} else if c != nil && len(c.addrs) > 0 {
			l.connect(c.addrs)
		}
	}
}

// seek tries once to reach a listed peer. An observer calls the voters itself,
// but observers seek each other, to agree on which one ships.
func (l *meshPeer) seek(peer ensemble.Member) {
	self := l.mesh.ownLine()
	var retry <-chan time.Time
	if !peer.Observer || self.Observer {
		retry = time.After(l.wait)
	}
	select {
	case <-l.mesh.ctx.Done():
		return
	case <-l.relisted:
		l.wait = 0
		return
	case <-l.called:
	case <-retry:
	}
	l.wait = min(max(2*l.wait, minWait), maxWait)

	switch c := l.takeCall(); {
	case l.id < self.ID:
		if l.connect(peer.ElectionAddrs()) > maxWait {
			l.wait = 0
		}
	case c != nil:
		if l.serve(c.conn) > maxWait {
			l.wait = minWait // The peer is likely dialling already, and a knock would undo that.
		}
	case l.knock(peer.ElectionAddrs()):
		l.wait = max(l.wait, knockWait)
		if l.wait == maxWait {
			l.warn(fmt.Errorf("it listens, but has not dialled back; check that it can reach %s", strings.Join(self.ElectionAddrs(), " or ")))
		}
	}
}

// connect dials a lower id, and returns how long the connection lasted.
func (l *meshPeer) connect(addrs []string) time.Duration {
	conn, err := l.dial(l.mesh.ctx, addrs)
	if err != nil {
		l.warn(err)
		return 0
	}
	return l.serve(conn)
}

// knock asks a higher id to dial us, and reports whether the request was delivered.
func (l *meshPeer) knock(addrs []string) bool {
	ctx, cancel := l.untilCall()
	defer cancel()
	conn, err := l.dial(ctx, addrs)
	if err != nil {
		if ctx.Err() == nil {
			l.warn(err)
		}
		return false
	}
	conn.Close()
	return true
}

// dial resolves addrs afresh, connects and says who we are.
func (l *meshPeer) dial(ctx context.Context, addrs []string) (net.Conn, error) {
	cfg := &l.mesh.cfg
	ctx, cancel := context.WithTimeout(ctx, cfg.DialTimeout)
	defer cancel()
	conn, addr, err := Dial(ctx, cfg, addrs)
	if err != nil {
		return nil, err
	}
	if l.id < cfg.ID {
		l.takeCall() // This connection also answers knocks that came meanwhile.
	}
	if _, err := conn.Write(hello{cfg.ID, l.mesh.ownLine().ElectionAddrs()}.encode()); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, LogIn(ctx, cfg, conn, addr)
}

// warn logs once for each outage.
func (l *meshPeer) warn(err error) {
	if !l.warned && l.mesh.ctx.Err() == nil {
		l.mesh.log.Warn("no election connection to a peer", "peer", l.id, "error", err)
		l.warned = true
	}
}
