package tlsconf

import (
	"context"
	"net"
	"sync"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Peers is the [ensemble.TLS] of one member.
type Peers struct {
	Source     *Source
	Dials      bool // With TLS.
	TakesPlain bool // Beside TLS.

	mu    sync.Mutex
	hosts []string
}

// Dialled implements [ensemble.TLS].
func (p *Peers) Dialled(ctx context.Context, socket net.Conn, addr string) (net.Conn, error) {
	if !p.Dials {
		return socket, nil
	}
	return p.Source.Client(ctx, socket, addr)
}

// Accepted implements [ensemble.TLS].
func (p *Peers) Accepted(ctx context.Context, socket net.Conn) (net.Conn, error) {
	if p.TakesPlain {
		defer context.AfterFunc(ctx, func() { socket.Close() })()
		isTLS, err := Sniff(socket)
		if err != nil {
			socket.Close()
			return nil, err
		}
		if !isTLS {
			return socket, nil
		}
	}
	p.mu.Lock()
	hosts := p.hosts
	p.mu.Unlock()
	return p.Source.Server(ctx, socket, hosts...)
}

// Expect implements [ensemble.TLS].
func (p *Peers) Expect(members ensemble.Members) {
	var hosts []string
	for _, member := range members {
		for _, address := range member.Addresses() {
			hosts = append(hosts, address.Host)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.hosts = hosts
}
