// Package port is the client port: it accepts connections, enforces their
// limits, and cuts their bytes into frames for the chain.
package port

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/security/preauth"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// acceptRetry is the pause after a failed accept, as when descriptors run out.
const acceptRetry = 50 * time.Millisecond

const (
	// maxHandshakes bounds the connections that have yet to ask for a session or a four-letter word.
	maxHandshakes = 4096
	// maxHello bounds the request for a session, which every client fits in 45 bytes.
	maxHello = minBuffer - lengthSize
)

// FourLetterWords answers a four-letter word for who. Its argument, if it takes one, is next in
// rest. It reports false, and reads nothing, if word is not one.
type FourLetterWords func(word string, rest io.Reader, who *auth.Principal) (answer Answer, ok bool)

// Answer writes the answer to a word. The port deals with errors.
type Answer func(out io.Writer)

// Say returns the answer that is text.
func Say(text string) Answer { return func(out io.Writer) { fmt.Fprint(out, text) } }

// Port is a listening client port. It answers four-letter words from the start,
// and refuses sessions until [Port.Serve].
type Port struct {
	cfg             *config.Config
	log             *slog.Logger
	answerWord      FourLetterWords
	metrics         *metrics.Port
	throttle        *connectionThrottle
	throttleWarning rate.Sometimes
	preauth         *preauth.Limiter
	budget          *chain.Budget
	largeBytes      atomic.Int64
	received        atomic.Int64
	isDraining      atomic.Bool
	running         sync.WaitGroup

	tls            *tlsconf.Source // Nil if no listener takes TLS.
	handshakes     atomic.Int64    // Under way.
	secureListener net.Listener    // Nil without secureClientPort.

	mu       sync.Mutex
	listener net.Listener // Nil on a server that takes no clients.
	conns    map[*conn]struct{}
	byClient map[*chain.Client]*conn // Those that have sessions.
	perHost  map[netip.Addr]int
	replies  chain.Traffic
	closing  bool

	term
}

// Listen binds the port. Nothing is accepted until [Port.Start].
func Listen(cfg *config.Config, m *metrics.Registry, log *slog.Logger) (*Port, error) {
	p := &Port{cfg: cfg, log: log, conns: map[*conn]struct{}{}, byClient: map[*chain.Client]*conn{}, perHost: map[netip.Addr]int{}}
	p.metrics, p.throttle = &m.Port, newConnectionThrottle(cfg.ConnectionRate)
	p.budget = chain.NewBudget(cfg, p.metrics, log)
	p.throttleWarning.Interval = time.Minute
	p.preauth = preauth.NewLimiter("client", maxHandshakes, log)
	p.changed = make(chan struct{})
	err := p.listenSecurely()
	if err == nil && !cfg.Network.NoPort {
		err = p.bind(cfg.Network.Address, cfg.Network.Port)
	}
	if err != nil {
		p.Close()
	}
	return p, err
}

func (p *Port) bind(host string, port int) error {
	listener, err := p.listen(host, port, "clientPort")
	if err != nil {
		return err
	}
	p.mu.Lock() // Only now, since listening may have to look the host up.
	defer p.mu.Unlock()
	p.listener = listener
	return nil
}

func (p *Port) listen(host string, port int, key string) (net.Listener, error) {
	listener, err := p.cfg.Sockets.Listen(context.Background(), net.ListenConfig{}, net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("%w: stop what holds the port, or change %s or %[2]sAddress", err, key)
	}
	if backlog := p.cfg.Network.ListenBacklog; backlog > 0 {
		if err := setBacklog(listener, backlog); err != nil {
			return nil, errors.Join(fmt.Errorf("set clientPortListenBacklog: %w", err), listener.Close())
		}
	}
	return listener, nil
}

// Move makes a started port listen on another address. Open connections stay.
// If that address cannot be had, the port stays where it was: a member that stopped
// instead could cost the quorum that a correction needs. It must not run beside another Move, or a Close.
func (p *Port) Move(host string, port int) error {
	old := p.listener
	if old != nil {
		old.Close()
	}
	err := p.bind(host, port)
	if err != nil && old != nil {
		was, cause := addrPort(old.Addr()), err
		err = p.bind(was.Addr().String(), int(was.Port()))
		p.log.Error("the client port cannot move where a reconfig has put it, so it stays until a restart; free that address, or reconfig again",
			"address", was, "error", cause)
	}
	if err != nil {
		return err
	}
	p.startAccepting(p.listener)
	return nil
}

// Addr returns the address that is bound, if any is.
func (p *Port) Addr() netip.AddrPort {
	p.mu.Lock()
	defer p.mu.Unlock()
	return boundAddr(p.listener)
}

// String returns the address for a log.
func (p *Port) String() string {
	if addr := cmp.Or(p.Addr(), p.SecureAddr()); addr.IsValid() {
		return addr.String()
	}
	return "none"
}

func boundAddr(listener net.Listener) netip.AddrPort {
	if listener == nil {
		return netip.AddrPort{}
	}
	return addrPort(listener.Addr())
}

func addrPort(addr net.Addr) netip.AddrPort {
	ap := addr.(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(ap.Addr().Unmap(), ap.Port())
}

// Start begins to accept connections.
func (p *Port) Start(answerWord FourLetterWords) {
	p.answerWord = answerWord
	p.startAccepting(p.listener)
	p.startAccepting(p.secureListener)
}

func (p *Port) startAccepting(listener net.Listener) {
	if listener != nil {
		p.running.Go(func() { p.accept(listener) })
	}
}

func (p *Port) accept(listener net.Listener) {
	for {
		socket, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			p.log.Error("cannot accept connections; if files ran out, raise ulimit -n or set maxCnxns", "error", err)
			time.Sleep(acceptRetry)
			continue
		}
		stream := p.streamOf(socket, listener)
		c := &conn{port: p, socket: socket, stream: stream, peer: addrPort(socket.RemoteAddr()), out: chain.NewOutbox(stream, p.budget)}
		if err := p.register(c); err != nil {
			p.metrics.ConnectionsRejected.Add(1)
			p.log.Warn("refused a connection", "client", c.peer, "reason", err)
			socket.Close()
			continue
		}
		c.endPreauth = p.preauth.Enter(socket)
		p.running.Go(func() {
			defer p.unregister(c)
			defer c.endPreauth()
			c.serve()
		})
	}
}

func (p *Port) register(c *conn) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch limits := p.cfg.Network; {
	case p.closing:
		return chain.ErrStopped
	case limits.MaxConns > 0 && len(p.conns) >= limits.MaxConns:
		return fmt.Errorf("the server has %d already; raise maxCnxns", limits.MaxConns)
	case limits.MaxConnsPerHost > 0 && p.perHost[c.peer.Addr()] >= limits.MaxConnsPerHost:
		return fmt.Errorf("its host has %d already; raise maxClientCnxns", limits.MaxConnsPerHost)
	}
	p.conns[c], c.established = struct{}{}, time.Now()
	p.perHost[c.peer.Addr()]++
	return nil
}

func (p *Port) registerClient(c *conn, client *chain.Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	c.client.Store(client)
	p.byClient[client] = c
}

func (p *Port) unregister(c *conn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.conns, c)
	delete(p.byClient, c.client.Load())
	p.collect(c)
	if p.perHost[c.peer.Addr()]--; p.perHost[c.peer.Addr()] == 0 {
		delete(p.perHost, c.peer.Addr())
	}
}

// Close sends what is queued, closes every connection and waits for them.
func (p *Port) Close() {
	if p.listener != nil {
		p.listener.Close()
	}
	if p.secureListener != nil {
		p.secureListener.Close()
	}
	p.set(nil, time.Time{})
	p.mu.Lock()
	p.closing = true
	for c := range p.conns {
		c.hangUp()
	}
	p.mu.Unlock()
	p.running.Wait()
}

// Connections returns how many are open.
func (p *Port) Connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.conns)
}

// Received returns how many frames and four-letter words have arrived.
func (p *Port) Received() int64 { return p.received.Load() }
