package chain

import (
	"math"
	"strings"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

const (
	// maxCounterSeries and maxCounterLabel bound what znodes can add to the metrics.
	maxCounterSeries = 10
	maxCounterLabel  = 200
	// counterWarningStep is how far a counter rises between two warnings in the log.
	counterWarningStep = 1 << 26
)

// reportCounters adds the sequence counters that are nearest to their limit.
func (c *Chain) reportCounters(r *metrics.Reading) {
	c.state.RLock()
	defer c.state.RUnlock()
	high := c.tree.HighCounters()
	r.Gauge("high_sequence_counters", int64(len(high)))
	for _, counter := range high[:min(len(high), maxCounterSeries)] {
		r.GaugeFor("high_sequence_counter", c.publicName(counter), counter.Value)
	}
}

// publicName returns as much of a path as a client without credentials could find
// by listing, since anyone can read metrics. The znode's czxid stands for the rest.
func (c *Chain) publicName(counter tree.Counter) string {
	var shown string
	for name := range strings.SplitSeq(counter.Path[1:], "/") {
		if !c.anyoneMayList(shown) || len(shown)+len(name) >= maxCounterLabel {
			return shown + "/...czxid=" + zxid.Hex(counter.Czxid)
		}
		shown += "/" + name
	}
	return shown
}

// warnOfHighCounters logs each counter that is high, unless it is near the value in
// warned. It returns the next call's warned.
func (l *Leader) warnOfHighCounters(warned map[string]int64) map[string]int64 {
	l.state.RLock()
	high := l.tree.HighCounters()
	l.state.RUnlock()
	steps := map[string]int64{}
	for _, counter := range high {
		steps[counter.Path] = (counter.Value + 1) / counterWarningStep // The limit has a step of its own.
		if steps[counter.Path] != warned[counter.Path] {
			l.log.Warn("a sequence counter is running out, and at its limit sequential creates fail or repeat one name; "+
				"move the application to a new parent, or delete this one and create it again",
				"path", counter.Path, "czxid", zxid.Hex(counter.Czxid), "counter", counter.Value, "limit", math.MaxInt32)
		}
	}
	return steps
}
