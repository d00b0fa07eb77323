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

// BindAddrs returns what to bind, in order to be reached at addrs.
func BindAddrs(cfg *ensemble.Config, addrs []string) (binds []string) {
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

// Listeners is one port, at each of its addresses.
type Listeners []net.Listener

// Listen binds all of addrs, or none. Name is what its error calls the port.
func Listen(cfg *ensemble.Config, name string, lc net.ListenConfig, addrs []string, log *slog.Logger) (all Listeners, _ error) {
	for _, addr := range addrs {
		listener, err := lc.Listen(context.Background(), "tcp", addr)
		if err != nil {
			all.Close()
			return nil, fmt.Errorf("cannot open %s of server.%d: %w; check that myid is this server's and the port is free, "+
				"and set quorumListenOnAllIPs=true if the address belongs to a proxy or NAT", name, cfg.ID, err)
		}
		if host, _, _ := net.SplitHostPort(addr); host != "" && net.ParseIP(host) == nil {
			listener = followName(listener, lc, addr, cfg.Tick, log)
		}
		all = append(all, listener)
	}
	return all, nil
}

// Serve passes each socket to take, from a goroutine of running for each listener,
// until they are closed. Callers is what the log calls those that it cannot accept.
func (all Listeners) Serve(running *sync.WaitGroup, callers string, log *slog.Logger, take func(net.Conn)) {
	for _, listener := range all {
		running.Go(func() {
			for {
				switch socket, err := listener.Accept(); {
				case errors.Is(err, net.ErrClosed):
					return
				case err != nil:
					log.Error("cannot accept "+callers+"; if files ran out, raise ulimit -n", "error", err)
					time.Sleep(acceptRetry)
				default:
					take(socket)
				}
			}
		})
	}
}

// Close closes them all.
func (all Listeners) Close() {
	for _, listener := range all {
		listener.Close()
	}
}
