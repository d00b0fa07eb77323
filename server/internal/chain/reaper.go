package chain

import (
	"context"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/base/clock"
)

// Reap removes spent container and TTL nodes until ctx ends. At the same pace,
// it warns of sequence counters that are running out.
func (l *Leader) Reap(ctx context.Context) {
	var pause time.Duration
	if l.cfg.Tree.SweepMaxPerMinute > 0 {
		pause = time.Minute / time.Duration(l.cfg.Tree.SweepMaxPerMinute)
	}
	warned := l.warnOfHighCounters(nil)
	for base.Sleep(ctx, l.cfg.Tree.SweepInterval) == nil {
		warned = l.warnOfHighCounters(warned)
		for _, path := range l.spentNodes() {
			l.order(func() { l.reap(path) })
			if base.Sleep(ctx, pause) != nil {
				return
			}
		}
	}
}

func (l *Leader) reap(path string) {
	var p proposal
	if record := l.prep.Reap(&p.txn, path, clock.Now().UnixMilli()); record != nil {
		*l.proposals.push() = p
		l.append(record)
	}
}

func (l *Leader) spentNodes() (paths []string) {
	l.state.RLock()
	defer l.state.RUnlock()
	nowMs := clock.Now().UnixMilli()
	for path := range l.tree.Reapable() {
		if l.tree.Get(path).IsSpent(nowMs, l.cfg.Tree.SweepNeverUsed.Milliseconds()) {
			paths = append(paths, path)
		}
	}
	return paths
}
