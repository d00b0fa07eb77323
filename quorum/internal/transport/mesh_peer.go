package transport

import (
	"context"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/quorum/internal/election"
)

// call is an accepted connection from a higher id, or a lower id's knock.
type call struct {
	conn  net.Conn // Nil for a knock.
	addrs []string // Where a peer that knocked says it listens; may be empty.
}

func (c *call) discard() {
	if c.conn != nil {
		c.conn.Close()
	}
}

// meshPeer carries out the steps of one peer's [election.Connection], on a goroutine of its own.
type meshPeer struct {
	mesh    *Mesh
	id      int64
	changed base.Signal // There is a new call, or a new membership.
	posted  base.Signal // There is a new message.
	warned  bool        // The present outage has been logged.

	// Guarded by mesh.mu.
	state  election.Connection
	call   call               // The latest, until it is answered.
	hangUp context.CancelFunc // Ends the step under way.
}

// run serves a peer for as long as it is listed, or calls.
func (p *meshPeer) run() {
	for p.mesh.ctx.Err() == nil {
		ctx, cancel := context.WithCancel(p.mesh.ctx)
		switch step, deadline, c := p.next(cancel); step {
		case election.Forget:
			cancel()
			return
		case election.Wait:
			select {
			case <-ctx.Done():
			case <-p.changed:
			case <-time.After(deadline - p.mesh.now()):
			}
		case election.Accept:
			p.end(p.serve(ctx, c.conn))
		case election.Dial:
			p.end(p.connect(ctx, c.addrs))
		case election.Knock:
			p.end(p.knock(ctx, c.addrs))
		}
		cancel()
	}
}

// next begins a step, and returns the connection or the addresses that it needs.
func (p *meshPeer) next(hangUp context.CancelFunc) (_ election.Step, deadline time.Duration, c call) {
	m := p.mesh
	m.mu.Lock()
	defer m.mu.Unlock()
	member := m.listed[p.id]
	step, deadline := p.state.Next(m.now(), m.self, member)
	c, p.call, p.hangUp = p.call, call{}, hangUp
	if member != nil {
		c.addrs = member.ElectionAddrs()
	}
	if step == election.Forget {
		delete(m.peers, p.id)
	}
	return step, deadline, c
}

// update tells the state machine of an event, and ends a step that it has made obsolete.
func (p *meshPeer) update(event func()) {
	p.mesh.mu.Lock()
	defer p.mesh.mu.Unlock()
	event()
	p.endIfObsolete()
}

// endIfObsolete needs mesh.mu.
func (p *meshPeer) endIfObsolete() {
	if p.state.IsObsolete() {
		p.hangUp()
	}
}

// end ends a step, and logs its error, if it has one, once for each outage.
func (p *meshPeer) end(err error) {
	p.update(func() {
		if p.state.End(p.mesh.now()) {
			p.warned = false
		}
	})
	if err != nil && !p.warned && p.mesh.ctx.Err() == nil {
		p.mesh.log.Warn("no election connection to a peer", "peer", p.id, "error", err)
		p.warned = true
	}
}

func (p *meshPeer) connect(ctx context.Context, addrs []string) error {
	if len(addrs) == 0 { // An unlisted peer has knocked, and not said where it listens.
		return nil
	}
	conn, err := p.dial(ctx, addrs)
	if err != nil {
		return err
	}
	return p.serve(ctx, conn)
}

// knock asks a higher id to dial us.
func (p *meshPeer) knock(ctx context.Context, addrs []string) error {
	conn, err := p.dial(ctx, addrs)
	if err != nil {
		if ctx.Err() != nil { // The peer has called meanwhile.
			err = nil
		}
		return err
	}
	conn.Close()
	var isOverdue bool
	if p.update(func() { isOverdue = p.state.Knocked() }); isOverdue {
		return fmt.Errorf("it listens, but has not dialled back; check that it can reach %s", strings.Join(p.mesh.ownAddrs(), " or "))
	}
	return nil
}

// dial resolves addrs afresh, connects and says who we are.
func (p *meshPeer) dial(ctx context.Context, addrs []string) (net.Conn, error) {
	cfg := &p.mesh.cfg
	ctx, cancel := context.WithTimeout(ctx, cfg.DialTimeout)
	defer cancel()
	return Dial(ctx, cfg, addrs, func(conn net.Conn) error {
		p.update(p.state.Reached)
		_, err := conn.Write(hello{cfg.ID, p.mesh.ownAddrs()}.encode())
		return err
	})
}
