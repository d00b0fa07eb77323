package transport

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const acceptRetry = 100 * time.Millisecond

// Port is one of a peer's ports, at each of its addresses.
type Port struct {
	Name    string // For errors.
	Callers string // What the log calls those who connect.
	Config  *ensemble.Config
	Log     *slog.Logger

	options net.ListenConfig
	addrs   []string // Only Bind uses them.

	mu        sync.Mutex
	listeners []net.Listener
	running   *sync.WaitGroup
	take      func(net.Conn) // Nil until Serve.
	closed    bool
}

// Bind opens the port at all of addrs or at none, in place of where it was. It may
// look a name up, and holds no lock meanwhile. There may be one call at a time.
func (p *Port) Bind(addrs []string) error {
	if addrs = bindAddrs(p.Config, addrs); slices.Equal(addrs, p.addrs) {
		return nil
	}
	p.replace(nil) // The new addresses may overlap the old.
	var listeners []net.Listener
	for _, addr := range addrs {
		listener, err := p.options.Listen(context.Background(), "tcp", addr)
		if err != nil {
			closeAll(listeners)
			return fmt.Errorf("cannot open %s of server.%d: %w; check that myid is this server's and the port is free, "+
				"and set quorumListenOnAllIPs=true if the address belongs to a proxy or NAT", p.Name, p.Config.ID, err)
		}
		if host, _, _ := net.SplitHostPort(addr); host != "" && net.ParseIP(host) == nil {
			listener = followName(listener, p.options, addr, p.Config.Tick, p.Log)
		}
		listeners = append(listeners, listener)
	}
	p.addrs = addrs
	p.replace(listeners)
	return nil
}

func (p *Port) replace(listeners []net.Listener) {
	p.mu.Lock()
	defer p.mu.Unlock()
	closeAll(p.listeners)
	if p.listeners = listeners; p.closed {
		closeAll(listeners)
	} else if p.take != nil {
		p.accept()
	}
}

// Serve passes each socket to take, on goroutines of running, until Close.
func (p *Port) Serve(running *sync.WaitGroup, take func(net.Conn)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.running, p.take = running, take
	p.accept()
}

func (p *Port) accept() {
	for _, listener := range p.listeners {
		p.running.Go(func() {
			for {
				switch socket, err := listener.Accept(); {
				case errors.Is(err, net.ErrClosed):
					return
				case err != nil:
					p.Log.Error("cannot accept "+p.Callers+"; if files ran out, raise ulimit -n", "error", err)
					time.Sleep(acceptRetry)
				default:
					p.take(socket)
				}
			}
		})
	}
}

// Close closes the port for good.
func (p *Port) Close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.closed = true
	closeAll(p.listeners)
}

func closeAll(listeners []net.Listener) {
	for _, listener := range listeners {
		listener.Close()
	}
}

// bindAddrs returns what to bind, in order to be reached at addrs.
func bindAddrs(cfg *ensemble.Config, addrs []string) (binds []string) {
	everywhere := map[string]bool{} // The ports that a wildcard has taken.
	for _, addr := range addrs {
		host, port, _ := net.SplitHostPort(addr) // They come from net.JoinHostPort.
		if cfg.ListenOnAllIPs {
			addr = ":" + port
		}
		if !everywhere[port] && !slices.Contains(binds, addr) {
			binds = append(binds, addr)
		}
		if ip, err := netip.ParseAddr(host); err == nil && ip.IsUnspecified() {
			everywhere[port] = true
		}
	}
	return binds
}
