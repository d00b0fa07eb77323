package chain

import (
	"context"
	"time"

	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/wal"
)

// Sweep removes spent container and TTL nodes until ctx ends.
func (c *Chain) Sweep(ctx context.Context) {
	var pause time.Duration
	if c.cfg.Tree.SweepMaxPerMinute > 0 {
		pause = time.Minute / time.Duration(c.cfg.Tree.SweepMaxPerMinute)
	}
	for sleep(ctx, c.cfg.Tree.SweepInterval) {
		for _, path := range c.spentNodes() {
			c.proposeOwn(func(x *txn.Txn) wal.Record { return c.prep.Reap(x, path, time.Now().UnixMilli()) })
			if !sleep(ctx, pause) {
				return
			}
		}
	}
}

func (c *Chain) spentNodes() (paths []string) {
	c.state.RLock()
	defer c.state.RUnlock()
	nowMs := time.Now().UnixMilli()
	for path := range c.tree.Reapable() {
		if c.tree.Get(path).IsSpent(nowMs, c.cfg.Tree.SweepNeverUsed.Milliseconds()) {
			paths = append(paths, path)
		}
	}
	return paths
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
