package chain

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

// Servers are compared by their digests at the same zxids, so these are Apache's.
const (
	digestInterval = 128
	maxDigests     = 1024
)

// State is a server's tree. It outlives the chains that serve it, one a term.
// It is safe for concurrent use.
type State struct {
	Audit *auth.AuditLog // Nil records nothing. It is set before the first chain.

	// A writer holds both locks, and a reader either. A commit keeps whole throughout, and lets
	// go of step now and then, for the clients' reads that know to pass over a half-applied change.
	whole, step sync.RWMutex
	// rebuilding comes before them. It leaves a halted chain free to finish, and so to let go of its tree.
	rebuilding sync.RWMutex

	tree    *tree.Tree
	applied atomic.Int64
	digests []Digest
	metrics *metrics.Chain
}

// Digest is the tree's digest after one transaction.
type Digest struct {
	Zxid  int64
	Value uint64
}

// NewState returns a state that starts as t.
func NewState(t *tree.Tree, m *metrics.Chain) *State {
	s := &State{metrics: m}
	s.Replace(t)
	return s
}

// Lock keeps all others out.
func (s *State) Lock() {
	s.whole.Lock()
	s.step.Lock()
}

// Unlock undoes [State.Lock].
func (s *State) Unlock() {
	s.step.Unlock()
	s.whole.Unlock()
}

// RLock keeps out writers. It holds up no client's brief read, even while a writer waits.
func (s *State) RLock() { s.whole.RLock() }

// RUnlock undoes [State.RLock].
func (s *State) RUnlock() { s.whole.RUnlock() }

// RLocker locks as [State.RLock] does.
func (s *State) RLocker() sync.Locker { return s.whole.RLocker() }

// WithTree returns a second state for the same server, which starts as t.
func (s *State) WithTree(t *tree.Tree) *State { return NewState(t, s.metrics) }

// Replace puts t in place of the tree, between terms.
func (s *State) Replace(t *tree.Tree) {
	s.Lock()
	defer s.Unlock()
	s.tree, s.digests = t, nil
	s.applied.Store(t.Zxid())
}

// Rebuild is Replace for a tree that load has yet to build. It lets go of the old one first, and load can ask whether
// that has been collected. Meanwhile Size, Freeze and Data wait. If load fails, the state is not to be served.
func (s *State) Rebuild(load func(isOldFreed func() bool) (*tree.Tree, error)) error {
	s.rebuilding.Lock()
	defer s.rebuilding.Unlock()
	s.Lock()
	old := weak.Make(s.tree)
	s.tree = tree.New()
	s.Unlock()
	t, err := load(func() bool { return old.Value() == nil })
	if err == nil {
		s.Replace(t)
	}
	return err
}

// Size measures the tree.
func (s *State) Size() tree.Size {
	s.rebuilding.RLock()
	defer s.rebuilding.RUnlock()
	s.RLock()
	defer s.RUnlock()
	return s.tree.Size()
}

// Applied returns the zxid of the last transaction applied. During a term, that
// one is committed.
func (s *State) Applied() int64 { return s.applied.Load() }

// Freeze returns a view of the tree.
func (s *State) Freeze() *tree.View {
	s.rebuilding.RLock()
	defer s.rebuilding.RUnlock()
	s.RLock()
	defer s.RUnlock()
	return s.tree.Freeze()
}

// Data returns the contents of a znode, or nil.
func (s *State) Data(path string) []byte {
	s.rebuilding.RLock()
	defer s.rebuilding.RUnlock()
	s.RLock()
	defer s.RUnlock()
	if n := s.tree.Get(path); n != nil {
		return n.Data
	}
	return nil
}

// SetConfig shows a membership in /zookeeper/config, between terms.
func (s *State) SetConfig(m ensemble.Membership) {
	s.Lock()
	defer s.Unlock()
	s.tree.SetConfig(m.Text(), m.Version, clock.Now().UnixMilli())
}

// Digests returns the latest of the digests that are kept, oldest first.
func (s *State) Digests() []Digest {
	s.RLock()
	defer s.RUnlock()
	return slices.Clone(s.digests)
}

// CatchUp applies entries between terms.
func (s *State) CatchUp(entries []ensemble.Entry) error {
	s.Lock()
	defer s.Unlock()
	var x txn.Txn
	var outcome tree.Outcome
	for _, entry := range entries {
		if err := decode(&x, entry); err != nil {
			return err
		}
		s.apply(&x, &outcome)
	}
	return nil
}

func decode(x *txn.Txn, entry ensemble.Entry) error {
	if err := x.Decode(entry.Data); err != nil {
		return fmt.Errorf("the leader's transaction %s cannot be read: %w; if it runs a later release, upgrade this server",
			zxid.Hex(entry.Zxid), err)
	}
	x.OwnsData = jute.IsNearlyAll(x.Data, cap(entry.Data))
	return nil
}

// apply reports whether the tree is now what x's author had. It needs the write lock.
func (s *State) apply(x *txn.Txn, outcome *tree.Outcome) (agrees bool) {
	s.tree.Apply(x, outcome)
	if x.Zxid%digestInterval == 0 {
		s.digests = append(s.digests[max(len(s.digests)-maxDigests+1, 0):], Digest{x.Zxid, s.tree.Digest()})
	}
	// A client may reconnect with this zxid as soon as anything shows it.
	s.applied.Store(x.Zxid)
	if x.HasDigest && x.Digest != s.tree.Digest() {
		s.metrics.DigestMismatches.Add(1)
		return false
	}
	return true
}
