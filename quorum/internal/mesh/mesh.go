// Package mesh carries election messages between the members of an ensemble,
// in Apache's wire format.
//
// Invariant: two peers share at most one connection, dialled by the one with the
// higher id. The lower can only knock: it dials, names itself and hangs up, and
// the higher then drops what connection it has and dials back.
//
// A message may be skipped for a newer one, or arrive twice, but while two peers
// stay connected the newest gets through.
package mesh

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/internal/security/preauth"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/transport"
)

// Handler hears from the mesh. Calls about one peer come in order, from one
// goroutine, with no lock held. They may call Send, but not Close.
type Handler interface {
	// Received hands over a message, which the handler may keep.
	Received(from int64, msg []byte)
	// Reachable brackets each connection's messages with true and false. False
	// does not mean that the peer is down: a knock also ends a connection.
	Reachable(id int64, up bool)
}

// Mesh keeps a connection to every listed peer, and to any other that calls.
type Mesh struct {
	cfg     ensemble.Config
	handler Handler
	log     *slog.Logger
	lobby   *preauth.Limiter

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	links     map[int64]*link
	listeners transport.Listeners
	self      ensemble.Member
	others    map[int64]ensemble.Member // Those listed.
	anonymous int64                     // How many peers have called without an id.
}

// Listen binds the election port. Nothing is accepted or dialled before Start.
func Listen(cfg ensemble.Config, self ensemble.Member, h Handler, log *slog.Logger) (_ *Mesh, err error) {
	m := &Mesh{cfg: cfg, self: self, handler: h, log: log, links: map[int64]*link{}}
	m.lobby = preauth.NewLimiter("election", transport.MaxHandshakes, log)
	if m.listeners, err = m.listen(m.bindAddrs()); err != nil {
		return nil, err
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.list(cfg.Members, cfg.Next.Members)
	return m, nil
}

func (m *Mesh) listen(addrs []string) (transport.Listeners, error) {
	var lc net.ListenConfig
	lc.SetMultipathTCP(false) // It lacks a socket option that detectSilence needs.
	return transport.Listen(&m.cfg, "the election port", lc, addrs, m.log)
}

func (m *Mesh) bindAddrs() []string { return transport.BindAddrs(&m.cfg, m.self.ElectionAddrs()) }

// list takes a new server list, and returns the links that it has had to make.
func (m *Mesh) list(active, next ensemble.Members) (added []*link) {
	m.others = map[int64]ensemble.Member{}
	for _, member := range slices.Concat(next, active) {
		if member.ID == m.cfg.ID {
			continue
		}
		m.others[member.ID] = member
		if m.links[member.ID] == nil {
			m.links[member.ID] = newLink(m, member.ID)
			added = append(added, m.links[member.ID])
		}
	}
	return added
}

// Start begins to accept and to dial. Call it once.
func (m *Mesh) Start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.links {
		m.running.Go(l.run)
	}
	m.startAccepting()
}

// SetMembers changes whom a started mesh seeks, and where it listens. Connections that are up stay.
func (m *Mesh) SetMembers(self ensemble.Member, active, next ensemble.Members) error {
	addrs, moved := m.relist(self, active, next)
	if !moved {
		return nil
	}
	listeners, err := m.listen(addrs) // It may look a name up, and Send must not wait for that.
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.listeners = listeners; m.ctx.Err() != nil {
		listeners.Close()
	} else {
		m.startAccepting()
	}
	return nil
}

// relist returns where to listen. If that has moved, it closes the old listeners.
func (m *Mesh) relist(self ensemble.Member, active, next ensemble.Members) (addrs []string, moved bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ctx.Err() != nil {
		return nil, false
	}
	for _, l := range m.links {
		l.relisted.Send()
	}
	for _, l := range m.list(active, next) {
		m.running.Go(l.run)
	}
	before := m.bindAddrs()
	m.self = self
	addrs = m.bindAddrs()
	if moved = !slices.Equal(addrs, before); moved {
		m.listeners.Close()
	}
	return addrs, moved
}

func (m *Mesh) member(id int64) (_ ensemble.Member, listed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	member, listed := m.others[id]
	return member, listed
}

func (m *Mesh) ownLine() ensemble.Member {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.self
}

// Send makes a copy of msg, of 1 byte to 512 KiB, the newest message for a peer.
// It never blocks. A message is dropped if it is for this peer itself, or for an
// unlisted one that has gone.
func (m *Mesh) Send(to int64, msg []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.links[to]; l != nil {
		l.newest, l.unsent = frame(msg), true
		l.posted.Send()
	}
}

// Close gives unsent messages a moment to leave on the connections that are up,
// and ends them. It returns once the handler's last call has.
func (m *Mesh) Close() {
	m.mu.Lock()
	m.stop()
	m.listeners.Close()
	m.mu.Unlock()
	m.running.Wait()
	for _, l := range m.links {
		l.takeCall().discard()
	}
}

// dismiss forgets an unlisted peer, unless it has called again.
func (m *Mesh) dismiss(l *link) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, listed := m.others[l.id]; listed || l.call != nil {
		return false
	}
	delete(m.links, l.id)
	return true
}
