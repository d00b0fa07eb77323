package transport

import (
	"context"
	"errors"
	"net"
	"time"
)

// headStart is how long an address may be silent before the next is tried too.
const headStart = 200 * time.Millisecond

// race dials a peer's addresses one after another, without waiting for failures, and returns the first to answer.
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
