// Package chain is the request processor, from a connection's frames to its replies.
//
//	leader:  Client.Submit: throttle -> prep -> the log ... Leader.Commit: apply, watches, reply
//	replica: the bucket                                 ... Replica.Apply: apply, watches
//	learner: Client.Submit: throttle -> the leader      ... Learner.Apply: apply, watches, reply
//
// A member's chain holds its connections from one term to the next. A standalone server has one term, and leads it.
//
// Each stage is a function call and not a goroutine. A read is answered on its
// connection's goroutine, and a write changes goroutine only to wait for its commit.
//
// Invariants: the tree holds only committed state. A connection's requests are
// answered in order, each against the state that its turn gives it. Events and
// replies are queued under the state lock, so an event precedes any reply that
// shows its change, and follows the reply that set its watch.
//
// No connection holds up the others for long. A burst runs in slices, a long reply is
// encoded from a frozen view, and a commit lets readers in as it goes.
//
// Lock order: the chain's orderMu, then the state's lock, then the log's.
package chain

import (
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/fair"
	"github.com/paddock-zk/paddock/server/internal/usage"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

// ErrStopped means that a term is over, or about to be.
var ErrStopped = errors.New("the server has stopped serving")

// Chain holds a server's connections, and runs their requests in one [Term] after another. It is safe for concurrent use.
type Chain struct {
	cfg     *config.Config
	log     *slog.Logger
	current atomic.Pointer[Term] // The latest, which may have ended.
	hold    atomic.Pointer[hold] // Nil unless connections wait for the next term.
	halted  chan struct{}        // Closed once no more commits will come.
	halt    sync.Once

	// Whoever orders a write holds orderMu and a read lock on state, and whoever
	// commits holds the write lock. Either is enough to use what a route keeps.
	orderMu sync.Mutex
	state   *State
	tree    *tree.Tree // The state's. A new one needs a new chain.
	commit  commitScratch
	// betweenSteps runs while a commit has let readers in, or other long work has let commits in. Tests stop it there.
	betweenSteps func()

	remoteWrites
	durability durability // It needs orderMu.

	throttle *throttle
	window   *window
	turns    *fair.Queue
	listings *listingCache
	changes  changeLog
	watches  watch.Table[*Client]
	quotas   rateQuotas
	usage    *usage.Recorder
	features atomic.Uint32 // The extensions that clients are told of. It changes under the write lock.
	sessionTable
	measurements
}

// New returns a chain that is to be given its first term.
func New(cfg *config.Config, state *State, log *slog.Logger) *Chain {
	state.RLock()
	defer state.RUnlock()
	m := state.metrics
	c := &Chain{
		cfg: cfg, log: log, state: state, tree: state.tree, halted: make(chan struct{}),
		throttle:     newThrottle(cfg.Throttle, &m.ThrottleWaits),
		window:       newWindow(cfg),
		turns:        newTurns(),
		listings:     newListingCache(cfg.Tree.ChildrenCacheLists, budgetSize(cfg)/4, m),
		usage:        usage.NewRecorder(),
		sessionTable: newSessionTable(cfg),
		measurements: measurements{metrics: m},
	}
	c.commit.outcome.AfterPart, c.betweenSteps = func() { c.spend(1) }, func() {}
	c.watches.IsTooLarge = watchesCrowdMemory(debug.SetMemoryLimit(-1))
	c.watches.Limit, c.watches.BetweenSlices = cfg.Network.MaxWatches, c.spend
	c.features.Store(uint32(proto.ReadFeatures)) // Until someone asks, and the members are known.
	c.loadRateQuotas()
	return c
}

// State returns the state that c serves.
func (c *Chain) State() *State { return c.state }

func (c *Chain) term() *Term { return c.current.Load() }

// Halt gives up on commits. It releases every waiter and ends every connection.
func (c *Chain) Halt() {
	c.term().end()
	c.halt.Do(func() { close(c.halted) })
	c.state.Lock()
	defer c.state.Unlock()
	for _, client := range c.clients {
		c.letGo(client)
	}
	c.publish()
}
