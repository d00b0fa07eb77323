package transport

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// headStart is how long an address may be silent before the next is tried too.
const headStart = 200 * time.Millisecond

// Dial resolves a peer's addresses afresh, and returns a connection that is ready
// for the peer protocol. The first address to answer wins.
func Dial(ctx context.Context, cfg *ensemble.Config, addrs []string) (_ net.Conn, addr string, _ error) {
	return race(ctx, addrs, func(ctx context.Context, addr string) (net.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
		if err != nil || cfg.TLS == nil {
			return socket, err
		}
		return cfg.TLS.Dialled(ctx, socket, addr)
	})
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
