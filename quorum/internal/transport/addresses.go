package transport

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/ensemble"
)

// headStart is how long an address may be silent before the next is tried too.
const headStart = 200 * time.Millisecond

// DialAny is [Dial] for a peer with one address or several. The first to answer wins.
func DialAny(ctx context.Context, cfg *ensemble.Config, addrs []string) (_ net.Conn, addr string, _ error) {
	return race(ctx, addrs, func(ctx context.Context, addr string) (net.Conn, error) { return Dial(ctx, cfg, addr) })
}

func race(ctx context.Context, addrs []string, dial func(context.Context, string) (net.Conn, error)) (_ net.Conn, addr string, err error) {
	type outcome struct {
		conn net.Conn
		addr string
		err  error
	}
	var winner outcome
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	outcomes := make(chan outcome)
	for running := 0; running > 0 || len(addrs) > 0; {
		var next <-chan time.Time
		if len(addrs) > 0 {
			go func(addr string) {
				conn, err := dial(ctx, addr)
				outcomes <- outcome{conn, addr, err}
			}(addrs[0])
			running, addrs, next = running+1, addrs[1:], time.After(headStart)
		}
		select {
		case <-next:
		case o := <-outcomes:
			switch running--; {
			case o.err != nil:
				err = errors.Join(err, o.err)
			case winner.conn != nil:
				o.conn.Close()
			default:
				winner, addrs = o, nil
				cancel()
			}
		}
	}
	if winner.conn != nil {
		return winner.conn, winner.addr, nil
	}
	return nil, "", err
}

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

// Listen binds all of addrs, or none.
func Listen(cfg *ensemble.Config, lc net.ListenConfig, addrs []string, log *slog.Logger) (all Listeners, _ error) {
	for _, addr := range addrs {
		listener, err := lc.Listen(context.Background(), "tcp", addr)
		if err != nil {
			all.Close()
			return nil, err
		}
		if host, _, _ := net.SplitHostPort(addr); host != "" && net.ParseIP(host) == nil {
			listener = followName(listener, lc, addr, cfg.Tick, log)
		}
		all = append(all, listener)
	}
	return all, nil
}

// Close closes them all.
func (all Listeners) Close() {
	for _, listener := range all {
		listener.Close()
	}
}
