// Package shipping decides when a server ships to its bucket. A turn is one stretch of
// running a [bucket.Shipper], within one term. Between turns the server stands by and
// reads the heartbeat. The package also probes the store, and counts the calls to it.
//
// Invariant: a turn ships only what was committed in its term or before.
package shipping

import (
	"context"
	"fmt"
	"log/slog"
	"sync"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// Shipping starts and ends a server's turns. It is safe for concurrent use.
type Shipping struct {
	Config *config.Config
	Bucket *bucket.Bucket
	Dir    *storage.Dir
	State  *chain.State
	Log    *slog.Logger
	// Members returns the membership in force.
	Members func() ensemble.Membership
	// KeepLineage saves the identity znode's contents to the disk.
	KeepLineage func(znode []byte) error
	// Superseded says that a later timeline has replaced id's. It must not wait.
	Superseded func(id bucket.Identity, cause error)

	turns sync.WaitGroup

	mu            sync.Mutex
	current       *turn
	last          *turn           // The latest turn, until another term begins.
	fromHeartbeat bucket.Progress // What the heartbeat last said.
}

// Take begins a turn on c's term.
func (s *Shipping) Take(c *chain.Chain) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		ctx, cancel := context.WithCancel(context.Background())
		t := &turn{Shipping: s, chain: c, cancel: cancel}
		s.current, s.last = t, t
		s.turns.Go(func() { t.run(ctx) })
	}
}

// Leave ends the turn, if there is one. It must come before the state can hold
// anything uncommitted. The turn's last writes are shipped in the background.
func (s *Shipping) Leave() {
	s.mu.Lock()
	t := s.current
	s.current = nil
	s.mu.Unlock()
	if t != nil {
		t.end()
	}
}

// BeginTerm forgets the last turn, which can no longer seal the history.
func (s *Shipping) BeginTerm() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = nil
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return s.fromHeartbeat, false
	}
	if shipper := s.current.shipper.Load(); shipper != nil {
		p = shipper.Progress()
	}
	return p, true
}

// ShipSnapshot asks for a snapshot to be shipped, if this server ships.
func (s *Shipping) ShipSnapshot() { s.ask((*bucket.Shipper).ShipSnapshot) }

// ShipTail asks for the log to be shipped at once, if this server ships.
func (s *Shipping) ShipTail() { s.ask((*bucket.Shipper).ShipTail) }

func (s *Shipping) ask(request func(*bucket.Shipper)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		if shipper := s.current.shipper.Load(); shipper != nil {
			request(shipper)
		}
	}
}

// KeepIdentity returns the cluster's identity, once c's tree and the disk hold it.
func (s *Shipping) KeepIdentity(c *chain.Chain) (bucket.Identity, error) {
	id, stored, err := s.identity()
	if err != nil || stored {
		return id, err
	}
	if err := c.SetIdentity(id.Bytes()); err != nil {
		return id, err
	}
	// Another server's write may have come first.
	if id, stored, err = s.identity(); err == nil && !stored {
		err = errNoIdentity
	}
	return id, err
}

var errNoIdentity = fmt.Errorf("the leader did not store %s, which shipping needs", tree.IdentityPath)

func (s *Shipping) identity() (id bucket.Identity, stored bool, err error) {
	znode := s.State.Data(tree.IdentityPath)
	if id, stored, err = recovery.Identity(znode, s.Dir); err == nil && stored {
		err = s.KeepLineage(znode)
	}
	return id, stored, err
}

// StandBy follows the bucket between turns, until ctx ends. So purge knows which
// logs the next turn will need, and a superseded server hears of it.
func (s *Shipping) StandBy(ctx context.Context) {
	s.pollHeartbeat(ctx)
	base.Every(ctx, s.Config.Bucket.Heartbeat, func() { s.pollHeartbeat(ctx) })
}

// pollHeartbeat logs no failure of the bucket: the shipper reports those.
func (s *Shipping) pollHeartbeat(ctx context.Context) {
	if _, ships := s.Progress(); ships {
		return
	}
	id, err := bucket.ParseIdentity([]byte(s.Dir.State().Identity))
	if err != nil {
		return
	}
	latest, err := s.Bucket.Latest(ctx)
	if err != nil {
		return
	}
	if err := s.Bucket.CheckNotSuperseded(id, latest); err != nil {
		s.Superseded(id, err)
		return
	}
	var p bucket.Progress
	if latest.ID == id.ID {
		beat, err := s.Bucket.Heartbeat(ctx, latest)
		if err != nil {
			return
		}
		p = bucket.Progress{Attached: true, Shipped: int64(beat.Zxid), Time: beat.Time}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fromHeartbeat = p
}
