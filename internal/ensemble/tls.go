package ensemble

import (
	"context"
	"net"
)

// TLS secures the connections between peers. A handshake that fails, or whose
// context ends, closes the socket.
type TLS interface {
	Dialled(ctx context.Context, socket net.Conn, addr string) (net.Conn, error)
	Accepted(ctx context.Context, socket net.Conn) (net.Conn, error)
	// Expect names the members, whose hosts a caller's certificate may stand for.
	Expect(Members)
}
