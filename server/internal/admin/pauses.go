package admin

import (
	"context"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
)

// pauseMonitor sleeps, and takes oversleeping for a stall of the whole process.
type pauseMonitor struct {
	cfg    config.Pauses
	pauses *metrics.Timer
	log    *slog.Logger
}

func (m pauseMonitor) run(ctx context.Context) {
	due, collected := time.Now().Add(m.cfg.Sleep), collectorPauses()
	for base.Sleep(ctx, time.Until(due)) == nil {
		// Each lap begins where the last ended, so that no stall falls between two.
		now, total := time.Now(), collectorPauses()
		m.report(ctx, now.Sub(due), total-collected)
		due, collected = now.Add(m.cfg.Sleep), total
	}
}

func (m pauseMonitor) report(ctx context.Context, pause, inCollector time.Duration) {
	m.pauses.Observe(pause)
	level := slog.LevelWarn
	switch {
	case pause > m.cfg.Warn:
	case pause > m.cfg.Info:
		level = slog.LevelInfo
	default:
		return
	}
	m.log.Log(ctx, level, "the process stalled; unless the garbage collector explains it, look for swapping, a CPU limit or a paused machine",
		"took", pause.Round(time.Millisecond), "in_collector", inCollector.Round(time.Millisecond))
}

func collectorPauses() time.Duration {
	var stats debug.GCStats
	debug.ReadGCStats(&stats)
	return stats.PauseTotal
}
