package transport

import (
	"context"
	"log/slog"
	"net"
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
	handshakes *preauth.Limiter

	began   time.Time
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup

	mu        sync.Mutex
	peers     map[int64]*meshPeer
	listeners Listeners
	self      ensemble.Member
	listed    map[int64]*ensemble.Member // The other members.
	anonymous int64                      // How many peers have called without an id.
}

// ListenMesh binds the election port. Nothing is accepted or dialled before Start.
func ListenMesh(cfg ensemble.Config, self ensemble.Member, h MeshHandler, log *slog.Logger) (_ *Mesh, err error) {
	m := &Mesh{cfg: cfg, self: self, handler: h, log: log, began: time.Now(), peers: map[int64]*meshPeer{}}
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

func (m *Mesh) now() time.Duration { return time.Since(m.began) }

// list takes a new server list, and returns the peers that it has had to add.
func (m *Mesh) list(active, next ensemble.Members) (added []*meshPeer) {
	m.listed = map[int64]*ensemble.Member{}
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

// Start begins to accept and to dial. Call it once.
func (m *Mesh) Start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.peers {
		m.running.Go(p.run)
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
	for _, p := range m.peers {
		p.state.Relisted()
		p.changed.Send()
	}
	for _, p := range m.list(active, next) {
		m.running.Go(p.run)
	}
	before := m.bindAddrs()
	m.self = self
	addrs = m.bindAddrs()
	if moved = !slices.Equal(addrs, before); moved {
		m.listeners.Close()
	}
	return addrs, moved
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
	m.listeners.Close()
	m.mu.Unlock()
	m.running.Wait()
	for _, p := range m.peers {
		p.call.discard()
	}
}
