// Package member runs a server as a member of an ensemble. It gives the quorum
// peer a log and a replica, and serves clients for each term that the peer wins.
package member

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/quorum"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/datadir"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/prep"
	"github.com/paddock-zk/paddock/server/internal/shipping"
	"github.com/paddock-zk/paddock/server/internal/store"
	"github.com/paddock-zk/paddock/server/internal/task"
)

// Parts is what a member is made of.
type Parts struct {
	Config   *config.Config
	Dir      *datadir.Dir
	State    *chain.State
	Store    *store.Store
	Port     *port.Port
	Shipping *shipping.Shipping // Nil without a bucket.
	Log      *slog.Logger
	// Stop stops the server. It must not wait for that.
	Stop func(cause error)
}

// Member is a running member.
type Member struct {
	Parts
	peer   *quorum.Peer
	tasks  task.Group
	failed atomic.Bool

	// These belong to the peer's calls of its replica.
	epochs datadir.Epochs
	apply  func([]ensemble.Entry) error // Nil between terms.
	led    bool                         // In its last term.

	mu      sync.Mutex
	serving *chain.Chain // Nil between terms.
}

// Start returns once the member listens for its peers. If it abstains, it casts
// no vote before a leader has given it a history.
func Start(parts Parts, abstains bool) (*Member, error) {
	m := &Member{Parts: parts}
	stored, err := m.readDisk()
	if err != nil {
		return nil, err
	}
	stored.Abstains = abstains
	m.Port.Pause()
	m.peer, err = quorum.Start(*m.Config.Ensemble, prep.MaxRecord(m.Config.Network.MaxFrame), m.Shipping != nil,
		stored, peerLog{m.Store}, replica{m}, m.Log)
	if err != nil {
		return nil, err
	}
	m.Store.Start(m)
	m.tasks.Start(func(ctx context.Context) {
		select {
		case <-m.peer.Done():
			m.Fail(nil) // Close returns the cause.
		case <-ctx.Done():
		}
	})
	if m.Shipping != nil {
		m.tasks.Start(m.Shipping.StandBy)
	}
	return m, nil
}

func (m *Member) readDisk() (stored ensemble.Stored, err error) {
	last := m.State.Applied()
	if m.epochs, err = m.Dir.LoadEpochs(last); err != nil {
		return stored, err
	}
	stored.AcceptedEpoch, stored.CurrentEpoch = m.epochs.Accepted, m.epochs.Current
	stored.Base, stored.Recent, err = m.Dir.Recent(last, quorum.WindowBytes)
	return stored, err
}

// Status returns the peer's state.
func (m *Member) Status() ensemble.Status { return m.peer.Status() }

// Synced implements [store.Owner].
func (m *Member) Synced(last int64) error {
	m.peer.Logged(last)
	return nil
}

// FreezeCommitted implements [store.Owner].
func (m *Member) FreezeCommitted() *tree.View {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.serving == nil {
		return nil
	}
	return m.State.Freeze()
}

// Fail implements [store.Owner].
func (m *Member) Fail(cause error) {
	m.failed.Store(true)
	if c := m.chain(); c != nil {
		c.Halt()
	}
	m.Stop(cause)
}

func (m *Member) chain() *chain.Chain {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.serving
}

func (m *Member) setChain(c *chain.Chain) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serving = c
}

// Close finishes what is in flight and leaves the ensemble, which elects at once
// if need be. It reports whether the history ends here.
func (m *Member) Close() (endsHistory bool, err error) {
	if c := m.chain(); c != nil && !m.failed.Load() {
		_ = c.Drain() // It fails only if the term ends first.
	}
	othersGoOn := m.peer.Status().OthersAreQuorum
	err = m.peer.Close()
	m.tasks.Stop()
	return m.led && !othersGoOn, err
}
