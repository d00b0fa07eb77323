package chain

import (
	"errors"
	"log/slog"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/session"
)

var errReadOnly = errors.New("this server has no leader, and serves only new sessions of read-only clients")

// NewReadOnly returns the chain of a member that has no leader. Its sessions are
// all local, and nothing may change state until it has halted.
func NewReadOnly(cfg *config.Config, state *State, log *slog.Logger) *Chain {
	c := New(cfg, state, log)
	c.newTerm(ensemble.Looking, readOnlyRoute{state}, 0).begin()
	return c
}

// IsReadOnly reports whether c refuses all writes.
func (c *Chain) IsReadOnly() bool { return c.term().role == ensemble.Looking }

// readOnlyRoute is that of a read-only chain, which no write reaches.
type readOnlyRoute struct{ state *State }

const noWrites = "chain: a write has reached a read-only chain"

func (readOnlyRoute) write(*Client, *request, time.Time)                 { panic(noWrites) }
func (readOnlyRoute) openSession(int64, time.Duration, session.Verifier) { panic(noWrites) }
func (readOnlyRoute) closeSession(int64, []ensemble.Identity)            { panic(noWrites) }
func (readOnlyRoute) setIdentity(int64, []byte)                          { panic(noWrites) }

// A global session may live on at the other servers. So it is turned away, and not told that it has expired.
func (r readOnlyRoute) revalidate(id int64, _ time.Duration, open *bool) {
	*open = r.state.tree.HasSession(id)
}
func (readOnlyRoute) admit(*Client) error { return errReadOnly }

func (readOnlyRoute) addBarrier(barrier) bool { return false }
func (readOnlyRoute) touch(*Client) bool      { return true }
func (readOnlyRoute) handOver()               {}
func (readOnlyRoute) strand(*hold)            {}
func (readOnlyRoute) flush()                  {}
