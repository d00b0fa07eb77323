package transport

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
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

// Mesh carries election messages in Apache's wire format. It keeps a connection to every
// listed peer, and to any other that calls, by the rules of [election.Connection].
type Mesh struct {
	cfg        ensemble.Config
	handler    MeshHandler
	log        *slog.Logger
	port       *Port
	handshakes *preauth.Limiter

	began   time.Time
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	peers     map[int64]*meshPeer
	self      ensemble.Member
	listed    map[int64]*ensemble.Member // The other members.
	anonymous int64                      // How many peers have called without an id.
}

// ListenMesh binds the election port. Nothing is accepted or dialled before Start.
func ListenMesh(cfg ensemble.Config, self ensemble.Member, h MeshHandler, log *slog.Logger) (*Mesh, error) {
	m := &Mesh{cfg: cfg, handler: h, log: log, began: time.Now(), peers: map[int64]*meshPeer{}}
	m.handshakes = preauth.NewLimiter("election", MaxHandshakes, log)
	m.port = NewPort("the election port", "election connections", &m.cfg, log)
	m.port.options.SetMultipathTCP(false) // It lacks a socket option that detectSilence needs.
	if err := m.port.Bind(self.ElectionAddrs()); err != nil {
		return nil, err
	}
	m.ctx, m.stop = context.WithCancel(context.Background())
	expect(&m.cfg, cfg.Members, cfg.Next.Members)
	m.list(self, cfg.Members, cfg.Next.Members)
	return m, nil
}

func (m *Mesh) now() time.Duration { return time.Since(m.began) }

// Start begins to accept and to dial. Call it once.
func (m *Mesh) Start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.peers {
		m.running.Go(p.run)
	}
	m.port.Serve(&m.running, m.accept)
}

// SetMembers changes whom a started mesh seeks, where it listens, and whose certificates
// and logins every port expects. Connections that are up stay.
func (m *Mesh) SetMembers(self ensemble.Member, active, next ensemble.Members) error {
	expect(&m.cfg, active, next)
	m.mu.Lock()
	if m.ctx.Err() != nil {
		m.mu.Unlock()
		return nil //nolint:nilerr // A closed mesh has nothing to change.
	}
	for _, p := range m.list(self, active, next) {
		m.running.Go(p.run)
	}
	m.mu.Unlock()
	return m.port.Bind(self.ElectionAddrs())
}

// list takes a new server list, and returns the peers that it has had to add.
func (m *Mesh) list(self ensemble.Member, active, next ensemble.Members) (added []*meshPeer) {
	m.self, m.listed = self, map[int64]*ensemble.Member{}
	for _, p := range m.peers {
		p.state.Relisted()
		p.changed.Send()
	}
	for _, member := range slices.Concat(next, active) {
		if member.ID == m.cfg.ID {
			continue
		}
		m.listed[member.ID] = &member
		if m.peers[member.ID] == nil {
			added = append(added, m.addPeer(member.ID))
		}
	}
	return added
}

func (m *Mesh) addPeer(id int64) *meshPeer {
	m.peers[id] = &meshPeer{mesh: m, id: id, changed: base.NewSignal(), posted: base.NewSignal()}
	return m.peers[id]
}

func (m *Mesh) ownAddrs() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.self.ElectionAddrs()
}

// Send makes a copy of msg, of 1 byte to 512 KiB, the newest message for a peer.
// It never blocks. A message is dropped if it is for this peer itself, or for an
// unlisted one that has gone.
func (m *Mesh) Send(to int64, msg []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[to]; p != nil {
		p.state.Post(frame(msg))
		p.posted.Send()
	}
}

// Close gives unsent messages a moment to leave on the connections that are up,
// and ends them. It returns once the handler's last call has.
func (m *Mesh) Close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	m.port.Close()
	m.running.Wait()
	for _, p := range m.peers {
		p.call.discard()
	}
}
