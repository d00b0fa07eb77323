package client

import (
	"context"
	"fmt"
	"net"

	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/tlsconf"
)

// Dialer says how to reach servers. Its zero value speaks plain text.
type Dialer struct {
	TLS *tlsconf.Source
}

// Dial is [Dialer.Dial] in plain text.
func Dial(ctx context.Context, addr string, hello proto.Hello) (*Conn, error) {
	return Dialer{}.Dial(ctx, addr, hello)
}

// Word is [Dialer.Word] in plain text.
func Word(addr, word string) (string, error) { return Dialer{}.Word(addr, word) }

func (d Dialer) connect(ctx context.Context, addr string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, defaultTimeout)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil || d.TLS == nil {
		return socket, err
	}
	secured, err := d.TLS.Client(ctx, socket, addr)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", addr, err)
	}
	return secured, nil
}
