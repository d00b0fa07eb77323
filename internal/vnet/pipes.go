package vnet

import (
	"context"
	"net"
)

// Pipes returns a network inside this process, on which every dial reaches the one listener.
func Pipes() Network {
	open, cancel := context.WithCancel(context.Background())
	return Network{&pipes{open, cancel, make(chan net.Conn)}}
}

// pipes is its own listener.
type pipes struct {
	open   context.Context
	cancel context.CancelFunc
	dialed chan net.Conn
}

var loopback = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

func (p *pipes) Listen(string) (net.Listener, error) { return p, nil }
func (p *pipes) Addr() net.Addr                      { return loopback }

func (p *pipes) Close() error {
	p.cancel()
	return nil
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.dialed:
		return conn, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipes) Dial(ctx context.Context, _ string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.dialed <- pipeEnd{far}:
		return pipeEnd{near}, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

type pipeEnd struct{ net.Conn }

func (pipeEnd) LocalAddr() net.Addr  { return loopback }
func (pipeEnd) RemoteAddr() net.Addr { return loopback }
