package server_test

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
)

// proxy accepts even while its backend is down, as a service mesh's sidecar does.
type proxy struct {
	listener net.Listener
	backend  string
	running  sync.WaitGroup

	toBackend, toCaller stall

	mu                sync.Mutex
	conns             map[net.Conn]bool // True for a caller's end.
	isCut, isStranded bool
}

func newProxy(t *testing.T, backend string) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &proxy{listener: listener, backend: backend, conns: map[net.Conn]bool{}}
	p.running.Go(func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			p.running.Go(func() { p.carry(front) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.cut(true)
		p.running.Wait()
	})
	return p
}

func (p *proxy) carry(front net.Conn) {
	defer front.Close()
	back, err := net.Dial("tcp", p.backend)
	if err != nil {
		return
	}
	defer back.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isCut {
		return
	}
	p.conns[front], p.conns[back] = true, false
	p.mu.Unlock()
	p.running.Go(func() {
		_, _ = io.Copy(stallingWriter{back, &p.toBackend}, front)
		if !p.strands() {
			back.Close()
		}
	})
	if _, _ = io.Copy(stallingWriter{front, &p.toCaller}, back); p.strands() {
		_, _ = io.Copy(io.Discard, back)
	}
	p.mu.Lock()
	delete(p.conns, front)
	delete(p.conns, back)
}

func (p *proxy) strands() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isStranded
}

// strand is a cut that only the callers notice.
func (p *proxy) strand() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isCut, p.isStranded = true, true
	for conn, isCallers := range p.conns {
		if isCallers {
			conn.Close()
		}
	}
}

// cut ends all connections and lets no new one through, or with false, heals.
func (p *proxy) cut(isCut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isCut = isCut; isCut {
		for conn := range p.conns {
			conn.Close()
		}
	}
}

// reachThroughProxies makes the members dial p's two ports through proxies, and returns the quorum port's.
func (ps peers) reachThroughProxies(p *peer) *proxy {
	ports := p.peerPorts()
	quorum, election := newProxy(p.t, ports[0]), newProxy(p.t, ports[1])
	_, client, _ := strings.Cut(p.config.Settings["server."+p.id()], ";")
	ps.set("server."+p.id(), fmt.Sprintf("%s:%d;%s", quorum.listener.Addr(), election.listener.Addr().(*net.TCPAddr).Port, client))
	return quorum
}
