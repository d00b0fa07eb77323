package chain

import (
	"errors"
	"log/slog"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/server/internal/session"
)

var errReadOnly = errors.New("this server has no leader, and serves only new sessions of read-only clients")

// NewReadOnly returns the chain of a member that has no leader. Its sessions are
// all local, and nothing may change state until it has halted.
func NewReadOnly(cfg *config.Config, state *State, log *slog.Logger) *Chain {
	state.RLock()
	defer state.RUnlock()
	c := newChain(cfg, state, nowhere{state}, 0, log)
	c.readOnly, c.opensLocal = true, true
	return c
}

// IsReadOnly reports whether c refuses all writes.
func (c *Chain) IsReadOnly() bool { return c.readOnly }

// nowhere is the route of a read-only chain, which no write reaches.
type nowhere struct{ state *State }

const noWrites = "chain: a write has reached a read-only chain"

func (nowhere) write(*Client, *call, time.Time)                    { panic(noWrites) }
func (nowhere) openSession(int64, time.Duration, session.Verifier) { panic(noWrites) }
func (nowhere) closeSession(int64)                                 { panic(noWrites) }
func (nowhere) setIdentity(int64, []byte)                          { panic(noWrites) }

// A global session may live on at the other servers. So it is turned away, and not told that it has expired.
func (n nowhere) claim(id int64, _ time.Duration, open *bool) { *open = n.state.tree.HasSession(id) }
func (nowhere) admit(*Client) error                           { return errReadOnly }

func (nowhere) raise(barrier) bool { return false }
func (nowhere) touch(*Client)      {}
func (nowhere) flush()             {}
