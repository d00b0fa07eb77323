package chain

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/session"
)

// route is how a term gets its writes committed: as a [Leader] or a [Learner].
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
	// strand gives h the clients that still wait, once the term has ended. It needs the write lock.
	strand(h *hold)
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

// Term is a chain's time in one role under one leader. It is what a [Leader], a [Learner], a [Replica] and
// a read-only member have in common. Once it has ended, its own methods return [ErrStopped].
type Term struct {
	*Chain
	// These are set before the first connection. Nil means that they do, as on a standalone server.
	AllMembersVerify       func() bool // Whether the other members can check a random password.
	AllVotersRunExtensions func() bool

	role          ensemble.Role // Looking on a read-only member or a replica, and Leading on a standalone server.
	route         route
	epoch         int64
	began         time.Time
	leaderIsPlain bool // An extension must not be forwarded to it.
	lease         lease

	// A term is first closed to new requests, and then ends.
	closed  atomic.Bool
	ended   chan struct{}
	endOnce sync.Once
}

// newTerm is followed by begin, once the route is ready.
func (c *Chain) newTerm(role ensemble.Role, r route, epoch int64) *Term {
	now := time.Now()
	return &Term{Chain: c, role: role, route: r, epoch: epoch, began: now, lease: lease{origin: now}, ended: make(chan struct{})}
}

func (t *Term) begin() { t.current.Store(t) }

func (t *Term) end() {
	t.closed.Store(true)
	t.endOnce.Do(func() { close(t.ended) })
}

func (t *Term) isLearner() bool { return t.role == ensemble.Following || t.role == ensemble.Observing }

// isClosed reports whether the term takes no more requests.
func (t *Term) isClosed() bool { return t.closed.Load() || t.HasLapsed() }

// answers reports whether clients may be answered, even to a ping.
func (t *Term) answers() bool { return !t.isClosed() && t.hold.Load() == nil }

// order calls start under a route's locks, unless the term has been closed.
func (t *Term) order(start func()) bool {
	defer t.route.flush()
	t.orderMu.Lock()
	defer t.orderMu.Unlock()
	t.state.RLock()
	defer t.state.RUnlock()
	if t.isClosed() {
		return false
	}
	start()
	t.route.handOver()
	return true
}

// orderAndWait is order, and then waits until all that is in flight has been applied.
func (t *Term) orderAndWait(start func()) error { return t.await(barrier{}, start) }

// sync waits as a client's sync does, for all that any leader has committed.
func (t *Term) sync() error { return t.await(barrier{confirm: true}, func() {}) }

func (t *Term) await(b barrier, start func()) error {
	b.done = make(chan struct{})
	if !t.order(func() {
		if start(); !t.route.addBarrier(b) {
			close(b.done)
		}
	}) {
		return ErrStopped
	}
	select {
	case <-b.done:
		return nil
	case <-t.ended:
		return ErrStopped
	}
}

// Drain stops taking requests, and waits until those in flight are answered.
func (t *Term) Drain() error {
	if t.lease.until.Load() != 0 { // They wait for the bucket.
		defer time.AfterFunc(t.cfg.Bucket.DrainTimeout, t.Halt).Stop()
	}
	return t.orderAndWait(func() { t.closed.Store(true) })
}
