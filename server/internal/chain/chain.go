// Package chain runs requests through their stages, and is the final one.
//
//	leader:  Client.Submit: throttle -> prep -> Proposer ... Leader.Commit: apply, watches, reply
//	learner: Client.Submit: throttle -> the leader       ... Learner.Apply: apply, watches, reply
//
// A chain lasts for one term. A standalone server has one term, and leads it.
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
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/session"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

// ErrStopped means that the chain's term is over, or about to be.
var ErrStopped = errors.New("the server has stopped serving")

// standaloneID is the server id in a standalone server's session ids.
const standaloneID = 1

// route is how a chain gets its writes committed: as a [Leader] or a [Learner].
// Unless it says otherwise, a method needs orderMu and the state's read lock.
type route interface {
	write(from *Client, next *call, now time.Time)
	// openSession amends an open session instead, if v takes Apache's password too.
	openSession(id int64, timeout time.Duration, v session.Verifier)
	closeSession(id int64)
	setIdentity(session int64, data []byte)
	// claim moves a session here. It has set open when the next barrier passes.
	claim(id int64, timeout time.Duration, open *bool)
	// raise reports false if b would pass at once. Otherwise the route calls
	// [Chain.pass] once all that came before b has been applied here.
	raise(b barrier) bool

	// admit has the last word on a connection. It needs the write lock.
	admit(*Client) error
	// touch and flush need no lock.
	touch(*Client)
	flush()
}

// barrier is a wait for all that is in flight: a client's sync, or the chain's own.
type barrier struct {
	client *Client
	done   chan struct{}
	zxid   int64 // The proposal that a leader waits for.
	// confirm also waits until a quorum has shown that the leader has not been replaced.
	confirm bool
}

// Chain is safe for concurrent use.
type Chain struct {
	// AllMembersVerify reports whether the other members can check a random password.
	// It is set before the first connection, unless sessions cannot leave this chain.
	AllMembersVerify func() bool

	cfg      *config.Config
	log      *slog.Logger
	route    route
	serverID int64
	began    time.Time
	// epochStart names no transaction, yet an Apache leader shows it to clients.
	epochStart     int64
	refusesClients bool
	opensLocal     bool // New sessions are local.
	readOnly       bool
	forwards       bool // It is a learner's.
	throttle       *throttle
	cache          responseCache
	meter          meter
	metrics        *metrics.Chain
	closed         atomic.Bool // No more requests are taken.
	halted         chan struct{}
	halt           sync.Once

	// Whoever starts a write holds orderMu and a read lock on state; whoever
	// commits holds the write lock. Either is enough to touch ids, barriers and
	// what the route keeps.
	orderMu  sync.Mutex
	state    *State
	ids      session.IDs
	barriers fifo[barrier]

	tree    *tree.Tree
	watches watch.Table[*Client]
	clients map[int64]*Client // By session.
	locals  localSessions
	commit  commitScratch
	writes  writeTallies
}

func newChain(cfg *config.Config, state *State, r route, epoch int64, log *slog.Logger) *Chain {
	c := &Chain{
		cfg:        cfg,
		log:        log,
		route:      r,
		serverID:   standaloneID,
		began:      time.Now(),
		epochStart: zxid.Make(epoch, 0),
		throttle:   newThrottle(cfg.Throttle, &state.metrics.ThrottleWaits),
		metrics:    state.metrics,
		cache:      newResponseCache(cfg.Tree, state.metrics),
		halted:     make(chan struct{}),
		state:      state,
		tree:       state.tree,
		clients:    map[int64]*Client{},
		locals:     localSessions{Tracker: session.NewTracker(cfg.Sessions)},
		opensLocal: cfg.Modes.LocalSessions,
	}
	if cfg.Ensemble != nil {
		c.serverID = cfg.Ensemble.ID
	}
	c.watches.Limit = cfg.Network.MaxWatches
	c.ids = session.NewIDs(c.serverID)
	return c
}

// State returns the state that c serves.
func (c *Chain) State() *State { return c.state }

// begin calls start under a route's locks, unless the chain has stopped.
func (c *Chain) begin(start func()) bool {
	defer c.route.flush()
	c.orderMu.Lock()
	defer c.orderMu.Unlock()
	c.state.RLock()
	defer c.state.RUnlock()
	if c.closed.Load() {
		return false
	}
	start()
	return true
}

// settle is begin, and then waits until all that is in flight has been applied.
func (c *Chain) settle(start func()) error { return c.await(barrier{}, start) }

// sync waits as a client's sync does, for all that any leader has committed.
func (c *Chain) sync() error { return c.await(barrier{confirm: true}, func() {}) }

func (c *Chain) await(b barrier, start func()) error {
	b.done = make(chan struct{})
	if !c.begin(func() {
		if start(); !c.route.raise(b) {
			close(b.done)
		}
	}) {
		return ErrStopped
	}
	select {
	case <-b.done:
		return nil
	case <-c.halted:
		return ErrStopped
	}
}

// Drain stops taking requests, and waits until those in flight are answered.
func (c *Chain) Drain() error { return c.settle(func() { c.closed.Store(true) }) }

// Halt gives up on commits. It releases every waiter and ends every connection.
func (c *Chain) Halt() {
	c.closed.Store(true)
	c.halt.Do(func() { close(c.halted) })
	c.state.Lock()
	defer c.state.Unlock()
	for id := range c.clients {
		c.disconnect(id)
	}
	c.publish()
}
