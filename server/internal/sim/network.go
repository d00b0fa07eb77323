package sim

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// A connection takes a moment to open, and then carries bytes at once unless a fault holds them up.
// The protocol's own simulator explores finer delays.
const dialTime = time.Millisecond

const never = time.Duration(math.MaxInt64)

// Listen implements [vnet.Simulated].
func (p *process) Listen(address string) (net.Listener, error) {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	l := &listener{owner: p, addr: addr, isClosed: p.isDead}
	l.changed.L, p.listeners[addr.Port()] = &p.w.mu, l
	return l, nil
}

// Dial implements [vnet.Simulated].
func (p *process) Dial(ctx context.Context, address string) (net.Conn, error) {
	p.w.mu.Lock()
	defer p.w.mu.Unlock()
	addr, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	w, to := p.w, p.w.machines[addr.Addr().As4()[3]-1]
	isRejected := to.site.rejects && to.site.cutUntil > w.now() && p.id != 0 && p.site != to.site
	pause := max(p.opensTo(to)-w.now(), 0)
	if isRejected {
		pause = 0
	}
	if !w.sleep(ctx, pause+dialTime) {
		return nil, ctx.Err()
	}
	if isRejected || p.isDead || to.process == nil {
		return nil, syscall.ECONNREFUSED
	}
	l := to.process.listeners[addr.Port()]
	if l == nil || l.isClosed {
		return nil, syscall.ECONNREFUSED
	}
	near, far := p.newConn(netip.AddrPortFrom(p.ip, 0)), l.owner.newConn(addr)
	near.peer, far.peer, l.backlog = far, near, append(l.backlog, far)
	l.changed.Signal()
	return near, nil
}

// opensTo returns when bytes can next pass between two machines. Clients are on machine 0, which no partition cuts off.
func (m *machine) opensTo(other *machine) time.Duration {
	switch {
	case m.id == 0 || other.id == 0 || m == other:
		return max(m.pausedUntil, other.pausedUntil)
	case m.site == other.site:
		return max(m.pausedUntil, other.pausedUntil, m.cutUntil, other.cutUntil)
	}
	return max(m.reachesOthersSince(), other.reachesOthersSince())
}

type listener struct {
	owner    *process
	addr     netip.AddrPort
	changed  sync.Cond
	backlog  []*conn
	isClosed bool
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.addr) }

func (l *listener) Accept() (net.Conn, error) {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	for len(l.backlog) == 0 {
		if l.isClosed {
			return nil, net.ErrClosed
		}
		l.changed.Wait()
	}
	c := l.backlog[0]
	l.backlog = l.backlog[1:]
	return c, nil
}

func (l *listener) Close() error {
	l.changed.L.Lock()
	defer l.changed.L.Unlock()
	l.close()
	return nil
}

func (l *listener) close() {
	for _, c := range l.backlog {
		c.close()
	}
	l.isClosed, l.backlog = true, nil
	l.changed.Broadcast()
}

// conn is one end of a connection. A write never waits.
type conn struct {
	*process
	addr     netip.AddrPort
	peer     *conn
	inbox    []segment
	changed  base.Signal
	deadline time.Duration // For reads.
	isClosed bool
	// What it sends waits until then, even after a close. TCP backs off for each
	// connection by itself, so an old one can deliver long after a new one has begun to.
	resendsAt time.Duration
}

// segment is bytes on their way, or with none, the end.
type segment struct {
	bytes   []byte
	arrives time.Duration
}

func (p *process) newConn(addr netip.AddrPort) *conn {
	c := &conn{process: p, addr: addr, changed: base.NewSignal(), deadline: never}
	p.sockets[c] = true
	return c
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.addr) }
func (c *conn) RemoteAddr() net.Addr { return c.peer.LocalAddr() }

func (c *conn) Read(into []byte) (int, error) {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	for {
		now, next := c.w.now(), c.deadline
		switch {
		case c.isClosed:
			return 0, net.ErrClosed
		case now >= c.deadline:
			return 0, os.ErrDeadlineExceeded
		case len(c.inbox) == 0:
		case c.inbox[0].arrives > now:
			next = min(next, c.inbox[0].arrives)
		case c.inbox[0].bytes == nil:
			return 0, io.EOF
		default:
			n := copy(into, c.inbox[0].bytes)
			if c.inbox[0].bytes = c.inbox[0].bytes[n:]; len(c.inbox[0].bytes) == 0 {
				c.inbox = slices.Delete(c.inbox, 0, 1)
			}
			return n, nil
		}
		var timeout <-chan time.Time
		if next != never {
			timeout = time.After(next - now)
		}
		c.w.unlocked(func() {
			select {
			case <-c.changed:
			case <-timeout:
			}
		})
	}
}

func (c *conn) Write(b []byte) (int, error) {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	if c.isClosed {
		return 0, net.ErrClosed
	}
	if len(b) > 0 {
		c.send(bytes.Clone(b))
	}
	return len(b), nil
}

func (c *conn) send(b []byte) {
	c.peer.inbox = append(c.peer.inbox, segment{b, max(c.opensTo(c.peer.machine), c.resendsAt)})
	c.peer.changed.Send()
}

func (c *conn) CloseWrite() error {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	c.send(nil)
	return nil
}

func (c *conn) Close() error {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	c.close()
	return nil
}

func (c *conn) close() {
	c.isClosed = true
	delete(c.sockets, c)
	c.send(nil)
	c.changed.Send()
}

func (c *conn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }

func (c *conn) SetReadDeadline(t time.Time) error {
	c.w.mu.Lock()
	defer c.w.mu.Unlock()
	if c.deadline = never; !t.IsZero() {
		c.deadline = t.Sub(c.w.began)
	}
	c.changed.Send()
	return nil
}

// SyscallConn is for the client port, which then takes a stalled client for gone.
func (c *conn) SyscallConn() (syscall.RawConn, error) { return nil, errors.ErrUnsupported }
