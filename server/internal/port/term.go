package port

import (
	"cmp"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/server/internal/chain"
)

// electionHold is how long after a term ends a client is kept waiting for the
// next. Sent away, it would try the other servers, which are electing too, and
// then sleep for a second. After that long, this server is likely cut off.
const electionHold = time.Second

// term holds the chain on which connections open sessions.
type term struct {
	termMu    sync.Mutex
	chain     *chain.Chain
	readOnly  *chain.Chain // It is served while chain is nil.
	holdUntil time.Time
	held      bool          // Connections wait for a chain however long it takes.
	changed   chan struct{} // Closed and replaced at each change.
}

// Serve lets connections open sessions on c.
func (t *term) Serve(c *chain.Chain) { t.set(c, time.Time{}) }

// Pause says that there is no chain, but that one may come soon.
func (t *term) Pause() { t.set(nil, time.Now().Add(electionHold)) }

// ServeReadOnly serves c whenever there is no other chain. A nil c ends that.
func (t *term) ServeReadOnly(c *chain.Chain) {
	t.termMu.Lock()
	defer t.termMu.Unlock()
	t.readOnly = c
}

// Hold keeps connections waiting for a chain, until release.
func (t *term) Hold() (release func()) {
	t.setHeld(true)
	return func() { t.setHeld(false) }
}

func (t *term) setHeld(held bool) {
	t.termMu.Lock()
	defer t.termMu.Unlock()
	t.held = held
}

func (t *term) set(c *chain.Chain, holdUntil time.Time) {
	t.termMu.Lock()
	defer t.termMu.Unlock()
	t.chain, t.holdUntil = c, holdUntil
	close(t.changed)
	t.changed = make(chan struct{})
}

// Chain returns the chain that is served, which may be read-only, or nil.
func (t *term) Chain() *chain.Chain {
	t.termMu.Lock()
	defer t.termMu.Unlock()
	return cmp.Or(t.chain, t.readOnly)
}

// Watch returns the chain that takes writes, or nil, with a channel that closes when the answer changes.
func (t *term) Watch() (*chain.Chain, <-chan struct{}) {
	c, _, changed := t.current()
	return c, changed
}

func (t *term) current() (c *chain.Chain, holdUntil time.Time, changed <-chan struct{}) {
	t.termMu.Lock()
	defer t.termMu.Unlock()
	if t.held {
		return t.chain, time.Now().Add(electionHold), t.changed
	}
	return t.chain, t.holdUntil, t.changed
}

// offer is a chain for as long as it is served without a break. A chain that has held its connections is served again.
type offer struct {
	chain   *chain.Chain
	changed <-chan struct{}
}

// next returns an offer other than stopped, or one with no chain if none comes in time.
func (t *term) next(stopped offer) offer {
	for {
		c, holdUntil, changed := t.current()
		switch o := (offer{c, changed}); {
		case c == nil:
		case o == stopped: // It is draining.
			holdUntil = time.Now().Add(electionHold)
		default:
			return o
		}
		select {
		case <-changed:
		case <-time.After(time.Until(holdUntil)):
			if _, holdUntil, _ = t.current(); time.Now().Before(holdUntil) {
				continue
			}
			if c = t.Chain(); c == stopped.chain {
				return offer{}
			}
			return offer{c, changed}
		}
	}
}
