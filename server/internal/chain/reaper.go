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
		expiring := l.tree.Expiring(clock.Now().UnixMilli(), l.cfg.Tree.SweepNeverUsed.Milliseconds())
		for path := range l.state.browsePaths(expiring) {
			var isReaped bool
			if !l.order(func() { isReaped = l.reap(path) }) || isReaped && base.Sleep(ctx, pause) != nil {
				return
			}
		}
	}
}

func (l *Leader) reap(path string) (isSpent bool) {
	var p proposal
	record := l.prep.Reap(&p.txn, path, clock.Now().UnixMilli())
	if record != nil {
		*l.proposals.push() = p
		l.append(record)
	}
	return record != nil
}
