package port

import (
	"net/netip"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

func TestConnectionsAreWalkedAFewAtATime(t *testing.T) {
	const count = 2000
	for name, walk := range map[string]func(p *Port, each func()){
		"visit": func(p *Port, each func()) { p.visit(func(*conn) { each() }) },
		"browse": func(p *Port, each func()) {
			for range p.browse(nil) {
				p.mu.Lock()
				each()
				p.mu.Unlock()
			}
		},
	} {
		p, seen := &Port{cfg: &config.Config{}, conns: map[*conn]struct{}{}}, 0
		for range count {
			p.conns[&conn{port: p, out: new(chain.Outbox)}] = struct{}{}
		}
		// What is seen after all have closed was read under the first lock.
		if walk(p, func() { seen++; clear(p.conns) }); seen < 2 || seen > count/4 {
			t.Errorf("%s read %d of %d at first", name, seen, count)
		}
	}
}

func TestClientsAreCountedAndFoundWithoutAWalk(t *testing.T) {
	p := &Port{cfg: &config.Config{}, metrics: new(metrics.Port), byClient: map[*chain.Client]*conn{}, perHost: map[netip.Addr]int{}}
	c, client := &conn{port: p, out: new(chain.Outbox)}, &chain.Client{Session: 7}
	p.registerClient(c, client) // It is not in conns.
	if d, isOpen := p.DetailOf(client); !isOpen || d.Session != 7 || p.Clients() != 1 {
		t.Errorf("of %d clients, it is %+v", p.Clients(), d)
	}
	p.unregister(c)
	if _, isOpen := p.DetailOf(client); isOpen || p.Clients() != 0 {
		t.Errorf("%d clients are left", p.Clients())
	}
}
