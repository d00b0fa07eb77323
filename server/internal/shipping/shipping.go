// Package shipping decides when a server ships to its bucket. A turn is one stretch of
// running a [bucket.Shipper], within one term. Between turns the server stands by and
// reads the heartbeat. The package also probes the store, and counts the calls to it.
//
// Invariant: a turn ships only what was committed in its term or before.
package shipping

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// Shipping starts and ends a server's turns. It is safe for concurrent use.
type Shipping struct {
	Config *config.Config
	Bucket *bucket.Bucket
	Prober *Prober
	Dir    *storage.Dir
	State  *chain.State
	Log    *slog.Logger
	// Members returns the membership in force.
	Members func() ensemble.Membership
	// Peers is set only on a member.
	Peers func() ensemble.BucketPeers
	// Describe returns what a claim says of this server.
	Describe func() bucket.Server
	// KeepLineage saves the identity znode's contents to the disk.
	KeepLineage func(znode []byte) error
	// Superseded says that a later timeline has replaced id's. It must not wait.
	Superseded func(id bucket.Identity, cause error)
	// Shipped is how far the bucket is known to have come, as of the start or the last term.
	Shipped int64

	turns sync.WaitGroup

	mu      sync.Mutex
	term    Term
	current *turn
	last    *turn // The latest turn, until another term begins.
	heard   heard
}

// Term is one in which a server may ship.
type Term struct {
	Chain *chain.Term
	Epoch int64 // 0 on a standalone server.
	Gate  Gate  // Nil unless the server leads.
	// IsRecorded says that the identity znode has the term already.
	IsRecorded bool

	firstEpoch int64 // That of this process's first term.
	record     bucket.Term
	shipped    int64 // How far the bucket was known to have come at its start.
}

// BeginTerm forgets the last turn, which can no longer seal the history.
func (s *Shipping) BeginTerm(term Term) {
	after := s.State.Applied()
	if term.Epoch != 0 { // A learner may have been given some of the term already.
		after = min(after, zxid.Make(term.Epoch, 0))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.Shipped = max(s.Shipped, s.heard.Shipped); s.last != nil {
		s.Shipped = max(s.Shipped, s.last.progress().Shipped)
	}
	term.record, term.shipped = bucket.NewTerm(after, term.Epoch), s.Shipped
	term.firstEpoch = cmp.Or(s.term.firstEpoch, term.Epoch)
	s.term, s.last = term, nil
	s.heard.fault, s.heard.movedAt = "", time.Time{} // Its shipper has yet to show what it can do.
}

func (s *Shipping) latestTerm() Term {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.term
}

// IsHeld reports whether a leader of the term may acknowledge nothing before it has claimed the bucket.
func (s *Shipping) IsHeld() bool {
	return bucket.StampOf(s.State.Data(tree.IdentityPath)).Sync && s.latestTerm().Gate != nil
}

// Take begins a turn, unless there is one. If [Shipping.IsHeld], it holds the term's
// commits, and returns a channel that closes once the term may serve.
func (s *Shipping) Take() (opened <-chan struct{}) {
	if _, ships := s.Progress(); ships {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := s.newTurn()
	if t.cancel = cancel; s.IsHeld() {
		t.hold(false)
		opened = t.gate.opened
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current, s.last = t, t
	s.turns.Go(func() { t.run(ctx) })
	return opened
}

// Held returns why the term may not serve yet, or nil.
func (s *Shipping) Held() error {
	if t := s.currentTurn(); t != nil {
		return t.held()
	}
	return nil
}

func (s *Shipping) currentTurn() *turn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// ShipRest ships an observer's state between terms. All of that is committed.
func (s *Shipping) ShipRest(ctx context.Context) error {
	stamp, _, err := s.stamp()
	if err != nil {
		return err
	}
	t := &turn{Shipping: s, final: s.State.Freeze()}
	t.term = Term{Epoch: zxid.Epoch(t.final.Zxid), firstEpoch: cmp.Or(s.latestTerm().firstEpoch, math.MaxInt64)}
	ctx, cancel := context.WithTimeout(ctx, s.Config.Bucket.DrainTimeout)
	defer cancel()
	return s.Bucket.NewShipper(t.shipperConfig(stamp)).Drain(ctx)
}

// Leave ends the turn, if there is one. It must come before the state can hold
// anything uncommitted. The turn's last writes are shipped in the background.
func (s *Shipping) Leave() {
	s.mu.Lock()
	t := s.current
	s.current, s.heard.movedAt = nil, time.Time{}
	s.mu.Unlock()
	if t != nil {
		t.end()
	}
}

// Close waits for the last turn's writes to be shipped. If that turn ended the
// history, it seals the heartbeat, and fails if the bucket may lack writes.
func (s *Shipping) Close(endsHistory func() bool) error {
	ctx, cancel := context.WithTimeout(context.Background(), s.Config.Bucket.DrainTimeout)
	defer cancel()
	s.Leave()
	s.turns.Wait()
	if s.last == nil || !endsHistory() {
		return nil
	}
	return s.last.seal(ctx)
}

// Progress returns how far the bucket has come, and whether this server ships.
func (s *Shipping) Progress() (p bucket.Progress, ships bool) {
	if t := s.currentTurn(); t != nil {
		return t.progress(), true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.heard.Progress, false
}

// ShipSnapshot asks for a snapshot to be shipped, if this server ships.
func (s *Shipping) ShipSnapshot() { s.ask((*bucket.Shipper).ShipSnapshot) }

// ShipTail asks for the log to be shipped at once, if this server ships.
func (s *Shipping) ShipTail() { s.ask((*bucket.Shipper).ShipTail) }

// Beat asks for a heartbeat at once, if this server ships.
func (s *Shipping) Beat() { s.ask((*bucket.Shipper).Beat) }

func (s *Shipping) ask(request func(*bucket.Shipper)) {
	if t := s.currentTurn(); t != nil {
		t.ask(request)
	}
}
