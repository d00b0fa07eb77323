// Package chain is the request processor, from a connection's frames to its replies.
//
//	leader:  Client.Submit: throttle -> prep -> the log ... Leader.Commit: apply, watches, reply
//	replica: the bucket                                 ... Replica.Apply: apply, watches
//	learner: Client.Submit: throttle -> the leader      ... Learner.Apply: apply, watches, reply
//
// A chain lasts for one term. A standalone server has one term, and leads it.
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
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/fair"
	"github.com/paddock-zk/paddock/server/internal/session"
	"github.com/paddock-zk/paddock/server/internal/usage"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

// ErrStopped means that the chain's term is over, or about to be.
var ErrStopped = errors.New("the server has stopped serving")

// route is how a chain gets its writes committed: as a [Leader] or a [Learner].
// Unless it says otherwise, a method needs orderMu and the state's read lock.
type route interface {
	write(from *Client, next *request, now time.Time)
	// openSession amends an open session instead, if v takes Apache's password too.
	openSession(id int64, timeout time.Duration, v session.Verifier)
	closeSession(id int64, by []ensemble.Identity)
	setIdentity(session int64, data []byte)
	// revalidate moves a session here. It sets open by the time that the next barrier is released.
	revalidate(id int64, timeout time.Duration, open *bool)
	// addBarrier reports false if there is nothing to wait for. Otherwise the route calls
	// [Chain.releaseBarrier] once all that came before b has been applied here.
	addBarrier(b barrier) bool
	// handOver passes on what the calls above have gathered. It must be called before the locks are let go.
	handOver()

	// admit makes the last check on a connection. It needs the write lock.
	admit(*Client) error
	// touch renews a session, and reports false if its end is known to be on its way. It needs no lock.
	touch(*Client) bool
	// flush needs no lock.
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

// Chain is what a [Leader], a [Learner], a [Replica] and a read-only member have in common.
// It is safe for concurrent use.
type Chain struct {
	cfg   *config.Config
	log   *slog.Logger
	role  ensemble.Role // Looking on a read-only member or a replica, and Leading on a standalone server.
	route route
	// epochStart names no transaction, yet an Apache leader shows it to clients.
	epochStart int64

	// Whoever orders a write holds orderMu and a read lock on state, and whoever
	// commits holds the write lock. Either is enough to use what the route keeps.
	orderMu sync.Mutex
	state   *State
	tree    *tree.Tree // The state's, for this term.
	commit  commitScratch
	// betweenSteps runs while a commit has let readers in, or a survey has let commits in. Tests stop it there.
	betweenSteps func()

	lease      lease
	durability durability // It needs orderMu.

	throttle *throttle
	window   *window
	turns    *fair.Queue
	listings *listingCache
	changes  changeLog
	watches  watch.Table[*Client]
	quotas   rateQuotas
	usage    *usage.Recorder
	offer
	sessionTable
	measurements
	shutdown
}

// shutdown comes in two steps: a chain is closed to new requests, and then halted.
type shutdown struct {
	closed atomic.Bool
	halted chan struct{} // Closed once no more commits will come.
	halt   sync.Once
}

func newChain(cfg *config.Config, state *State, role ensemble.Role, r route, epoch int64, log *slog.Logger) *Chain {
	m := state.metrics
	c := &Chain{
		cfg: cfg, log: log, role: role, route: r, epochStart: zxid.Make(epoch, 0), state: state, tree: state.tree,
		throttle:     newThrottle(cfg.Throttle, &m.ThrottleWaits),
		window:       newWindow(cfg),
		turns:        newTurns(),
		listings:     newListingCache(cfg.Tree.ChildrenCacheLists, budgetSize(cfg)/4, m),
		usage:        usage.NewRecorder(),
		sessionTable: newSessionTable(cfg),
		measurements: measurements{metrics: m, began: time.Now()},
		shutdown:     shutdown{halted: make(chan struct{})},
	}
	c.commit.outcome.AfterPart, c.betweenSteps = func() { c.spend(1) }, func() {}
	c.watches.IsTooLarge = watchesCrowdMemory(debug.SetMemoryLimit(-1))
	c.watches.Limit, c.lease.origin = cfg.Network.MaxWatches, time.Now()
	c.features.Store(uint32(proto.ReadFeatures)) // Until someone asks, and the members are known.
	c.loadRateQuotas()
	return c
}

func (c *Chain) isLearner() bool { return c.role == ensemble.Following || c.role == ensemble.Observing }

// State returns the state that c serves.
func (c *Chain) State() *State { return c.state }

// order calls start under a route's locks, unless the chain has stopped.
func (c *Chain) order(start func()) bool {
	defer c.route.flush()
	c.orderMu.Lock()
	defer c.orderMu.Unlock()
	c.state.RLock()
	defer c.state.RUnlock()
	if c.isClosed() {
		return false
	}
	start()
	c.route.handOver()
	return true
}

// orderAndWait is order, and then waits until all that is in flight has been applied.
func (c *Chain) orderAndWait(start func()) error { return c.await(barrier{}, start) }

// sync waits as a client's sync does, for all that any leader has committed.
func (c *Chain) sync() error { return c.await(barrier{confirm: true}, func() {}) }

func (c *Chain) await(b barrier, start func()) error {
	b.done = make(chan struct{})
	if !c.order(func() {
		if start(); !c.route.addBarrier(b) {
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
func (c *Chain) Drain() error {
	if c.lease.until.Load() != 0 { // They wait for the bucket.
		defer time.AfterFunc(c.cfg.Bucket.DrainTimeout, c.Halt).Stop()
	}
	return c.orderAndWait(func() { c.closed.Store(true) })
}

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
