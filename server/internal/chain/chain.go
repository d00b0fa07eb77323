// Package chain runs requests through their stages, and is the final one.
//
//	Client.Submit: throttle -> prep -> Proposer ... Chain.Commit: apply, watches, reply
//
// A stage is a call, not a goroutine. A read is answered on its connection's
// goroutine; only a write is handed over, and only to wait for its commit.
//
// Invariants: the tree holds only committed state. A connection's requests are
// answered in order, each against the state that its turn gives it. Events and
// replies are queued under the state lock, so an event precedes any reply that
// shows its change, and follows the reply that set its watch.
package chain

import (
	"errors"
	"log/slog"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/server/internal/prep"
	"github.com/paddock-zk/paddock/server/internal/session"
	"github.com/paddock-zk/paddock/server/internal/throttle"
	"github.com/paddock-zk/paddock/server/internal/watch"
	"github.com/paddock-zk/paddock/wal"
)

// ErrStopped means that the chain takes no more writes.
var ErrStopped = errors.New("the server has stopped")

// standaloneID is the server id in a standalone server's session ids.
const standaloneID = 1

// Proposer makes transactions durable on a quorum, which may be this server
// alone, and then calls [Chain.Commit]. Neither method may wait for that.
type Proposer interface {
	// Propose copies the next transaction.
	Propose(wal.Record)
	// Flush ends a burst of proposals.
	Flush()
}

// Chain is safe for concurrent use.
type Chain struct {
	cfg       *config.Config
	log       *slog.Logger
	proposer  Proposer
	throttle  *throttle.Throttle
	sessions  *session.Tracker
	lost      []int64 // Owners of ephemerals that had no session at the start.
	cache     responseCache
	meter     meter
	committed atomic.Int64
	closed    atomic.Bool // No more requests are taken.
	halted    chan struct{}
	halt      sync.Once

	// A proposer holds proposeMu and a read lock on state; Commit holds the
	// write lock. Either is enough to touch the fields from prep to waiters.
	proposeMu sync.Mutex
	state     sync.RWMutex
	prep      *prep.Prep
	proposals fifo[proposal]
	waiters   fifo[waiter]

	tree    *tree.Tree
	watches watch.Table[*Client]
	clients map[int64]*Client // By session.
	commit  commitScratch
}

type proposal struct {
	txn    txn.Txn
	client *Client // Nil for the server's own.
}

type waiter struct {
	zxid int64
	done chan struct{}
}

// New returns a chain that serves t. Its sessions get a fresh timeout.
func New(cfg *config.Config, t *tree.Tree, proposer Proposer, log *slog.Logger) *Chain {
	c := &Chain{
		cfg:      cfg,
		log:      log,
		proposer: proposer,
		throttle: throttle.New(cfg.Throttle),
		sessions: session.NewTracker(cfg.Sessions, standaloneID),
		cache:    newResponseCache(cfg.Tree),
		halted:   make(chan struct{}),
		prep:     prep.New(cfg.Tree, cfg.Network.MaxFrame, t, log),
		tree:     t,
		clients:  map[int64]*Client{},
	}
	c.committed.Store(t.Zxid())
	open := maps.Collect(t.Sessions())
	for id, timeoutMs := range open {
		c.sessions.Restore(id, time.Duration(timeoutMs)*time.Millisecond)
	}
	for owner := range t.Owners() {
		if _, ok := open[owner]; !ok {
			c.lost = append(c.lost, owner)
		}
	}
	return c
}

// Committed returns the zxid of the last transaction applied.
func (c *Chain) Committed() int64 { return c.committed.Load() }

// Freeze returns a view of the committed tree.
func (c *Chain) Freeze() *tree.View {
	c.state.Lock()
	defer c.state.Unlock()
	return c.tree.Freeze()
}

// SetIdentity stores data at [prep.IdentityPath], and waits for the commit.
func (c *Chain) SetIdentity(data []byte) error {
	return c.await(c.proposeOwn(func(x *txn.Txn) wal.Record {
		return c.prep.SetIdentity(x, data, time.Now().UnixMilli())
	}))
}

// proposeOwn proposes what prepare returns, unless that is nil. The channel
// closes when all proposed so far has committed; it is nil once stopped.
func (c *Chain) proposeOwn(prepare func(*txn.Txn) wal.Record) <-chan struct{} {
	defer c.proposer.Flush()
	c.proposeMu.Lock()
	defer c.proposeMu.Unlock()
	c.state.RLock()
	defer c.state.RUnlock()
	if c.closed.Load() {
		return nil
	}
	var p proposal
	if record := prepare(&p.txn); record != nil {
		*c.proposals.push() = p
		c.proposer.Propose(record)
	}
	done := make(chan struct{})
	if c.proposals.len() == 0 {
		close(done)
	} else {
		*c.waiters.push() = waiter{c.prep.Zxid(), done}
	}
	return done
}

func (c *Chain) await(done <-chan struct{}) error {
	if done == nil {
		return ErrStopped
	}
	select {
	case <-done:
		return nil
	case <-c.halted:
		return ErrStopped
	}
}

// Drain stops taking requests, and waits until those in flight are answered.
func (c *Chain) Drain() error {
	return c.await(c.proposeOwn(func(*txn.Txn) wal.Record {
		c.closed.Store(true)
		return nil
	}))
}

// Halt gives up on commits, after the log has failed. It releases every waiter.
func (c *Chain) Halt() {
	c.closed.Store(true)
	c.halt.Do(func() { close(c.halted) })
}
