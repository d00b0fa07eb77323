package chain

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

const (
	// maxCounterSeries and maxLabel bound what znodes can add to the metrics.
	maxCounterSeries = 10
	maxLabel         = 200
	// counterWarningStep is how far a counter rises between two warnings in the log.
	counterWarningStep = 1 << 26
)

// reportCounters adds the sequence counters that are nearest to their limit.
func (c *Chain) reportCounters(r *metrics.Reading) {
	least := base.NewLeast(maxCounterSeries, func(a, b tree.Counter) int { return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Path, b.Path)) })
	for counter := range c.highCounters() {
		least.Add(counter)
	}
	highest, more := least.Sorted()
	r.Gauge("high_sequence_counters", int64(len(highest)+more))
	for _, counter := range highest {
		r.GaugeFor("high_sequence_counter", c.publicName(counter), counter.Value)
	}
}

func (c *Chain) highCounters() iter.Seq[tree.Counter] {
	return base.UnderBriefLocks(c.state.RLocker(), c.tree.HighCounters())
}

// publicName returns as much of a path as a client without credentials could find
// by listing, since anyone can read metrics. The znode's czxid stands for the rest.
func (c *Chain) publicName(counter tree.Counter) string {
	c.state.RLock()
	defer c.state.RUnlock()
	var shown string
	for name := range strings.SplitSeq(counter.Path[1:], "/") {
		if !c.anyoneMayList(shown) || len(shown)+len(name) >= maxLabel {
			return shown + "/...czxid=" + zxid.Hex(counter.Czxid)
		}
		shown += "/" + name
	}
	return shown
}

// warnOfHighCounters logs each counter that is high, unless it is near the value in
// warned. It returns the next call's warned.
func (l *Leader) warnOfHighCounters(warned map[string]int64) map[string]int64 {
	steps := map[string]int64{}
	for counter := range l.highCounters() {
		steps[counter.Path] = (counter.Value + 1) / counterWarningStep // The limit has a step of its own.
		if steps[counter.Path] != warned[counter.Path] {
			l.log.Warn("a sequence counter is running out, and at its limit sequential creates fail or repeat one name; "+
				"move the application to a new parent, or delete this one and create it again",
				"path", counter.Path, "czxid", zxid.Hex(counter.Czxid), "counter", counter.Value, "limit", math.MaxInt32)
		}
	}
	return steps
}
