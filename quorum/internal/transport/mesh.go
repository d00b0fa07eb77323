package transport

import (
	"context"
	"log/slog"
	"net"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/internal/security/preauth"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// MeshHandler hears from the mesh. Calls about one peer come in order, from one
// goroutine, with no lock held. They may call Send, but not Close.
type MeshHandler interface {
	// Received hands over a message, which the handler may keep.
	Received(from int64, msg []byte)
	// Reachable brackets each connection's messages with true and false. False
	// does not mean that the peer is down: a knock also ends a connection.
	Reachable(id int64, up bool)
}

// Mesh keeps a connection to every listed peer, and to any other that calls.
type Mesh struct {
	cfg        ensemble.Config
	handler    MeshHandler
	log        *slog.Logger
	handshakes *preauth.Limiter

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	peers     map[int64]*meshPeer
	listeners Listeners
	self      ensemble.Member
	others    map[int64]ensemble.Member // Those listed.
	anonymous int64                     // How many peers have called without an id.
}

// ListenMesh binds the election port. Nothing is accepted or dialled before Start.
func ListenMesh(cfg ensemble.Config, self ensemble.Member, h MeshHandler, log *slog.Logger) (_ *Mesh, err error) {
	m := &Mesh{cfg: cfg, self: self, handler: h, log: log, peers: map[int64]*meshPeer{}}
	m.handshakes = preauth.NewLimiter("election", MaxHandshakes, log)
	if m.listeners, err = m.listen(m.bindAddrs()); err != nil {
		return nil, err
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	m.list(cfg.Members, cfg.Next.Members)
	return m, nil
}

func (m *Mesh) listen(addrs []string) (Listeners, error) {
	var lc net.ListenConfig
	lc.SetMultipathTCP(false) // It lacks a socket option that detectSilence needs.
	return Listen(&m.cfg, "the election port", lc, addrs, m.log)
}

func (m *Mesh) bindAddrs() []string { return BindAddrs(&m.cfg, m.self.ElectionAddrs()) }

// list takes a new server list, and returns the links that it has had to make.
func (m *Mesh) list(active, next ensemble.Members) (added []*meshPeer) {
	m.others = map[int64]ensemble.Member{}
	for _, member := range slices.Concat(next, active) {
		if member.ID == m.cfg.ID {
			continue
		}
		m.others[member.ID] = member
		if m.peers[member.ID] == nil {
			m.peers[member.ID] = newMeshPeer(m, member.ID)
			added = append(added, m.peers[member.ID])
		}
	}
	return added
}

// Start begins to accept and to dial. Call it once.
func (m *Mesh) Start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range m.peers {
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
	for _, l := range m.peers {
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
	if l := m.peers[to]; l != nil {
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
	for _, l := range m.peers {
		l.takeCall().discard()
	}
}

// dismiss forgets an unlisted peer, unless it has called again.
func (m *Mesh) dismiss(l *meshPeer) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, listed := m.others[l.id]; listed || l.call != nil {
		return false
	}
	delete(m.peers, l.id)
	return true
}
