// Package member runs a server as a member of an ensemble. It gives the quorum
// peer a log and a replica, and serves clients for each term that the peer wins.
package member

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/quorum"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/prep"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/shipping"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// Parts is what a member is made of.
type Parts struct {
	Config   *config.Config
	Dir      *storage.Dir
	State    *chain.State
	Store    *storage.Writer
	Port     *port.Port
	Shipping *shipping.Shipping // Nil without a bucket.
	Recovery *recovery.Recovery
	Metrics  *metrics.Quorum
	Log      *slog.Logger
	// Stop stops the server. It must not wait for that.
	Stop func(cause error)
}

// Member is a running member.
type Member struct {
	Parts
	Peer *quorum.Peer

	started      chan struct{} // Closed once Peer is set.
	tasks, loops base.TaskGroup
	failed       atomic.Bool
	left         ensemble.Status // The peer's, at the moment that it closed.
	leftAt       time.Time

	later      atomic.Int32 // A timeline that has replaced an earlier one of this cluster.
	superseded base.Signal  // Wakes runRecovery.

	// Only the peer's calls of its replica use these, and they come one at a time.
	self      ensemble.Member // The line that the client port follows.
	epochs    storage.Epochs
	term      *chain.Term // It may not be served yet.
	peerTerm  ensemble.Term
	termTasks base.TaskGroup
	led       bool // In its last term.

	held      atomic.Pointer[chain.Chain] // The last term's, while its connections wait for the next.
	readOnly  readOnly
	abilities abilities

	running     context.Context // It ends as the member begins to close.
	stopRunning context.CancelFunc
	failedDiffs sync.Map // Its keys are the zxids from which a DIFF from the bucket has broken off.

	// storing keeps a term from ending during a write to dataDir. The log must not wait for that, so mu covers no I/O.
	storing    sync.Mutex
	noteFailed bool // The last try to store the committed zxid did.

	mu      sync.Mutex
	serving *chain.Term // Nil between terms.
}

// Start returns once the member listens for its peers.
func Start(ctx context.Context, parts Parts) (*Member, error) {
	m := &Member{Parts: parts, superseded: base.NewSignal(), started: make(chan struct{})}
	m.running, m.stopRunning = context.WithCancel(context.Background())
	m.abilities.load(m.Dir.State().Verifiers)
	stored, err := m.readDisk()
	if err != nil {
		return nil, err
	}
	if m.Shipping != nil {
		m.Shipping.Superseded = func(id bucket.Identity, _ error) { m.Supersede(int32(id.Timeline) + 1) }
		m.Shipping.Peers = func() ensemble.BucketPeers { return m.peer().BucketPeers() }
		m.Recovery.HasOutdatedPeers = func() bool { return len(m.Shipping.Peers().Outdated) > 0 }
	}
	cfg, err := m.Recovery.Ensemble()
	if err != nil {
		return nil, err
	}
	m.self = m.Config.Ensemble.Self()
	if err := m.followClientAddress(cfg.Membership()); err != nil {
		return nil, err
	}
	m.Port.Pause()
	err = UntilBound(ctx, m.Config.Ensemble.BindTries, m.Log, func() (err error) {
		m.Peer, err = quorum.Start(quorum.Parts{
			Config: cfg, Self: m.Config.Ensemble.Self(), MaxTxnSize: prep.MaxRecord(m.Config.Network.MaxFrame), HasBucket: m.Shipping != nil,
			Stored: stored, Log: m.Store, Replica: replica{m}, Metrics: m.Metrics, Logger: m.Log,
			IsLeased: m.Config.Bucket.Sync, Spill: func() (vfs.File, error) { return vfs.SpoolFor(m.Dir.Snapshots, "unsent") },
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	close(m.started)
	m.Store.Start(m, m.Peer.Logged)
	m.tasks.Start(func(ctx context.Context) {
		select {
		case <-m.Peer.Done():
			m.Fail(nil) // Close returns the cause.
		case <-ctx.Done():
		}
	})
	m.loops.Start(m.runRecovery)
	m.loops.Start(m.noteCommittedOften)
	if m.Config.Modes.ReadOnly {
		m.loops.Start(m.runReadOnly)
	}
	if m.Shipping != nil {
		m.tasks.Start(m.Shipping.StandBy)
	}
	return m, nil
}

// peer is for what a term starts, since the first may begin before [quorum.Start] has returned.
func (m *Member) peer() *quorum.Peer {
	<-m.started
	return m.Peer
}

func (m *Member) readDisk() (stored ensemble.Stored, err error) {
	last := m.State.Applied()
	if m.epochs, err = m.Dir.LoadEpochs(last); err != nil {
		return stored, err
	}
	stored.AcceptedEpoch, stored.CurrentEpoch = m.epochs.Accepted, m.epochs.Current
	stored.Trust, stored.Lineage = m.Recovery.Trust(m.epochs.Accepted, last), m.Recovery.Lineage()
	stored.Committed, stored.HistoryID = m.Dir.State().Committed, m.Dir.State().History
	stored.Shipped = m.Recovery.Shipped
	stored.Preloads = m.Shipping != nil && last == 0
	stored.IsForking = m.Shipping != nil && m.Dir.State().Forking != ""
	stored.Base, stored.Recent, err = m.Dir.Recent(last, quorum.WindowBytes)
	if len(stored.Recent) == 0 { // As after a preload, or after Apache has run here. The next sync compares it with the leader's.
		stored.BaseData = m.Dir.RecordAt(last)
	}
	return stored, err
}

// followClientAddress moves the client port if a reconfig has. Open connections stay.
func (m *Member) followClientAddress(active ensemble.Membership) error {
	self, _ := active.Find(m.self.ID)
	if self.ClientPort == 0 || m.Config.Identity.KeepsPort || self.ClientHost == m.self.ClientHost && self.ClientPort == m.self.ClientPort {
		return nil
	}
	m.self = self
	return m.Port.Move(self.ClientHost, self.ClientPort)
}

// reload reads the tree that the disk holds, with all of its log applied.
func (m *Member) reload() (*tree.Tree, error) {
	loaded, err := m.Dir.Load()
	if err != nil {
		return nil, err
	}
	return loaded.Tree, nil
}

// Supersede makes the member give up its disk, if that is from before a timeline.
func (m *Member) Supersede(timeline int32) {
	for known := m.later.Load(); known < timeline && !m.later.CompareAndSwap(known, timeline); {
		known = m.later.Load()
	}
	m.superseded.Send()
}

// keepLineage stores the identity of a tree that is committed.
func (m *Member) keepLineage() (ok bool) {
	return m.storeIfServing(func() error { return m.Recovery.KeepLineage(m.State.Data(tree.IdentityPath)) })
}

// storeIfServing calls write during a term, when the tree is committed. Its failure stops the server.
func (m *Member) storeIfServing(write func() error) (ok bool) {
	m.storing.Lock()
	var err error
	if m.chain() != nil {
		err = write()
	}
	m.storing.Unlock()
	if err != nil {
		m.Fail(err)
	}
	return err == nil
}

// FreezeCommitted implements [storage.Owner].
func (m *Member) FreezeCommitted() *tree.View {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.serving == nil {
		return nil
	}
	return m.State.Freeze()
}

// Fail implements [storage.Owner].
func (m *Member) Fail(cause error) {
	m.failed.Store(true)
	if c := m.chain(); c != nil {
		c.Halt()
	}
	m.dropHeld()
	m.Stop(cause)
}

func (m *Member) chain() *chain.Term {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.serving
}

func (m *Member) setChain(c *chain.Term) {
	m.storing.Lock()
	defer m.storing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serving = c
}
