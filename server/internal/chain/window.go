package chain

import (
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/server/internal/fair"
)

// window bounds the writes and syncs in flight by their cost, and shares the places in it fairly.
// A write commits behind all that are in the window, so that is kept to about what
// the server gets through in one commit: enough to keep the log busy, and no more.
type window struct {
	*fair.Queue
	perMs, most int
	units       atomic.Int64
	fastest     time.Duration // Of this term's commits. It needs the write lock.
}

const (
	unitsPerMs     = 1000
	maxWindowUnits = 64 << 10
	// lightWindowUnits lets a steady writer go on behind a large transaction, and join the commit after it.
	lightWindowUnits = 2 * lightUnits
)

func newWindow(cfg *config.Config) *window {
	// The limit on their count is the operator's one knob, so a higher one widens the window too.
	// A write in flight has about four copies: the request, the transaction, the log's and the peers'.
	w := &window{most: min(maxWindowUnits, budgetSize(cfg)/4/bytesPerUnit), perMs: max(cfg.Throttle.GlobalOutstanding, unitsPerMs)}
	if cfg.Throttle.GlobalOutstanding == 0 {
		w.perMs = maxWindowUnits
	}
	w.Queue = fair.NewQueue(func(used, _ int) bool { return int64(used) < w.units.Load() })
	w.resize()
	return w
}

// noteCommit goes by the fastest, as a queue only makes commits slower and must not earn a longer queue.
func (w *window) noteCommit(took time.Duration) {
	if took = max(took, 1); w.fastest == 0 || took < w.fastest {
		w.fastest = took
		w.resize()
	}
}

// forgetFastest is for a new term, whose leader may be further away.
func (w *window) forgetFastest() { w.fastest = 0 }

func (w *window) resize() {
	w.units.Store(max(min(int64(w.perMs)*max(w.fastest.Milliseconds(), 1), int64(w.most)), 1))
}

// enterWindow reports false if the connection closes first. A writer with little in flight never waits.
func (c *Client) enterWindow(units int) bool {
	if int(c.windowUnits.Load())+units <= lightWindowUnits {
		c.chain.window.Pass(units)
		return true
	}
	return c.chain.window.Take(&c.windowAccount, units, units, c.pause)
}
