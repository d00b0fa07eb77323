// Package transport holds the sockets between peers. A [Mesh] carries election
// messages among all members, and a [Link] carries Zab's packets between a leader
// and one learner. Both listen, dial and authenticate in the same way.
package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// MaxHandshakes bounds the callers at one port that have yet to say who they are.
const MaxHandshakes = 256

// Accept makes a socket that a listener gave ready for the peer protocol, or
// closes it. It may wait for the other end, until ctx ends.
func Accept(ctx context.Context, cfg *ensemble.Config, socket net.Conn) (net.Conn, error) {
	if cfg.TLS == nil {
		return socket, nil
	}
	return cfg.TLS.Accepted(ctx, socket)
}

// LogIn proves this server on a connection from Dial, or closes it. On the
// election port it comes after the hello, and on the quorum port first.
func LogIn(ctx context.Context, cfg *ensemble.Config, conn net.Conn, addr string) error {
	if cfg.SASL == nil {
		return nil
	}
	return cfg.SASL.LogIn(ctx, conn, addr)
}

// Vet is the other end of [LogIn]. It returns the connection to use from then on, or closes it.
func Vet(ctx context.Context, cfg *ensemble.Config, conn net.Conn) (net.Conn, error) {
	if cfg.SASL == nil {
		return conn, nil
	}
	return cfg.SASL.Vet(ctx, conn)
}

// Expect says which members may call from now on.
func Expect(cfg *ensemble.Config, members ensemble.Members) {
	if cfg.TLS != nil {
		cfg.TLS.Expect(members)
	}
	if cfg.SASL != nil {
		cfg.SASL.Expect(members)
	}
}

// isRefusal reports whether err is the other end's TLS alert. Under TLS 1.3 a
// caller hears that its certificate is refused only when it first reads.
func isRefusal(err error) bool {
	failure, ok := errors.AsType[*net.OpError](err)
	return ok && failure.Op == "remote error"
}

// IsHangUp reports whether err means only that a connection has ended, which is
// no news: a health check connects, says nothing, and closes or resets.
func IsHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed)
}

// tcpConn returns what a connection from Dial or Accept runs over.
func tcpConn(conn net.Conn) *net.TCPConn {
	if layered, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return tcpConn(layered.NetConn())
	}
	return conn.(*net.TCPConn)
}
