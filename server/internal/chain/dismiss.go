package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
)

// EndWithNextBurst makes the next [Client.Submit] the last. Farewell runs between its last reply and the close.
func (c *Client) EndWithNextBurst(farewell func()) {
	c.isLeaving = true
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.out.farewell = farewell
}

// HangUpIfQuiet ends the connection if it has nothing in flight, and has been answered nothing for so long.
func (c *Client) HangUpIfQuiet(quiet time.Duration) {
	if c.isBusy.Load() || c.Queued() > 0 {
		return
	}
	c.chain.state.Lock()
	defer c.chain.state.Unlock()
	if !c.detached && !c.isBusy.Load() && c.waiting.len() == 0 && clock.Since(c.activity.Answered).Abs() >= quiet {
		c.chain.disconnect(c.Session)
	}
}

// IsLocal reports whether the session lives on this server alone.
func (c *Client) IsLocal() bool { return c.local.Load() }

// SpeaksKeeper reports whether the client has asked for Keeper's extensions, as ClickHouse does.
func (c *Client) SpeaksKeeper() bool {
	c.chain.state.Lock()
	defer c.chain.state.Unlock()
	return c.speaksKeeper
}
