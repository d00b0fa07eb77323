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

// SASL has peers log in to each other. A login that fails, or whose context
// ends, closes the connection.
type SASL interface {
	// LogIn proves this server to the one that was dialled at addr.
	LogIn(ctx context.Context, conn net.Conn, addr string) error
	// Vet has a caller prove itself, and returns the connection to use from then on.
	Vet(ctx context.Context, conn net.Conn) (net.Conn, error)
	// Expect names the members, whose hosts a caller's principal may stand for.
	Expect(Members)
}
