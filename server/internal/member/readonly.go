package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// leastReadOnlyDelay keeps a short tick from making a member read-only during an ordinary election.
const leastReadOnlyDelay = time.Second

// readOnly serves reads while a member has no leader.
//
// Between terms the member's tree may hold what no quorum committed: a restart
// applies the whole log, and a leader may fail after syncing its learners. So
// reads see the tree as of the last zxid that a term here has noted.
type readOnly struct {
	// mu is held to start or stop the chain, and to change the tree or the disk between terms.
	mu       base.LongMutex
	chain    *chain.Chain
	tasks    base.TaskGroup
	refusal  string // The last that was logged.
	unloaded int64  // A zxid that the disk could not give.
}

// excludeReads ends read-only mode, and keeps it off until the caller is done.
func (m *Member) excludeReads() (done func()) {
	r := &m.readOnly
	r.mu.Lock()
	if r.chain != nil {
		m.Port.ServeReadOnly(nil)
		r.chain.Halt()
		r.tasks.Stop()
		r.chain = nil
		m.Log.Info("leaving read-only mode")
	}
	return r.mu.Unlock
}

// runReadOnly starts read-only mode whenever the member has gone a tick without a term.
func (m *Member) runReadOnly(ctx context.Context) {
	defer func() { m.excludeReads()() }()
	for {
		_, changed := m.Port.Watch()
		select {
		case <-time.After(max(m.Config.Ensemble.Tick, leastReadOnlyDelay)):
			m.startReadOnly()
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}

func (m *Member) startReadOnly() {
	r := &m.readOnly
	r.mu.Lock()
	defer r.mu.Unlock()
	status := m.Peer.Status()
	if r.chain != nil || m.chain() != nil || status.Role != ensemble.Looking || m.failed.Load() {
		return
	}
	state, err := m.committedState()
	if err != nil {
		if err.Error() != r.refusal {
			m.Log.Warn("not serving even reads", "reason", err)
		}
		r.refusal = err.Error()
		return
	}
	m.dropHeld() // Some of those clients may do better to come back for reads.
	state.SetConfig(status.Membership)
	r.chain, r.refusal = chain.NewReadOnly(m.Config, state, m.Log), ""
	r.tasks.Start(r.chain.ExpireLocalSessions)
	m.Port.ServeReadOnly(r.chain)
	m.Log.Info("serving", "address", m.Port.String(), "mode", "read-only", "zxid", zxid.Hex(state.Applied()))
}

// committedState returns a tree that is fit to be read.
func (m *Member) committedState() (*chain.State, error) {
	stored, r := m.Dir.State(), &m.readOnly
	switch later := max(m.Peer.VoterStates().Later, m.later.Load()); {
	case later > m.Recovery.Lineage().Timeline || stored.SupersededBy != 0 || stored.Forking != "":
		return nil, errors.New("this disk's timeline is being replaced")
	case m.Recovery.Trust(0, m.State.Applied()) != ensemble.Intact:
		return nil, errors.New("this disk has yet to be synced with a quorum")
	case stored.Committed == 0 || stored.Committed < stored.Floor:
		return nil, errors.New("this server has yet to serve this disk's history, so it cannot tell what was committed")
	case stored.Committed == m.State.Applied():
		return m.State, nil
	case stored.Committed == r.unloaded:
		return nil, errors.New(r.refusal)
	}
	t, err := m.Dir.LoadAt(stored.Committed)
	if err != nil {
		r.unloaded = stored.Committed
		return nil, fmt.Errorf("the committed part of the log cannot be loaded: %w", err)
	}
	return m.State.WithTree(t), nil
}
