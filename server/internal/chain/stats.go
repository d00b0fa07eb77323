package chain

import (
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
)

// Stats is what the chain holds now, and what it has done since it started.
type Stats struct {
	tree.Size
	Zxid          int64
	Watches       int
	LocalSessions int
	Outstanding   int64
	Sent          int64 // Replies and events.
	EpochStart    int64
	Began         time.Time

	MinLatency, AvgLatency, MaxLatency time.Duration

	// Two readings of these give a rate, and the mean latency between them.
	Answered     int64
	LatencySumNs float64
}

// Stats reads the chain's figures.
func (c *Chain) Stats() Stats {
	c.state.RLock()
	s := Stats{Size: c.tree.Size(), Zxid: c.tree.Zxid(), Watches: c.watches.Len(), Outstanding: c.throttle.InFlight()}
	c.state.RUnlock()
	t := c.term()
	s.Began, s.EpochStart = t.began, zxid.Make(t.epoch, 0)
	s.LocalSessions = c.locals.Len()

	c.meter.mu.Lock()
	defer c.meter.mu.Unlock()
	all := c.meter.total
	s.MinLatency, s.AvgLatency, s.MaxLatency = all.Latencies()
	s.Sent, s.Answered, s.LatencySumNs = int64(all.requests+all.events), int64(all.requests), all.totalNs
	return s
}

// tally counts answers. A burst keeps its own, and takes the meter's lock once.
type tally struct {
	requests, events int
	totalNs          float64 // A Duration would overflow within months.
	min, max         time.Duration
}

func tallyOf(requests int, latency time.Duration) tally {
	return tally{requests: requests, totalNs: float64(requests) * float64(latency), min: latency, max: latency}
}

// Latencies returns the least, mean and greatest.
func (t *tally) Latencies() (least, mean, most time.Duration) {
	return t.min, time.Duration(t.totalNs / float64(max(t.requests, 1))), t.max
}

func (t *tally) merge(other tally) {
	if other.requests > 0 && (t.requests == 0 || other.min < t.min) {
		t.min = other.min
	}
	t.max = max(t.max, other.max)
	t.requests += other.requests
	t.events += other.events
	t.totalNs += other.totalNs
}

type meter struct {
	mu    sync.Mutex
	total tally
	reads readTallies
}

func (m *meter) add(t tally) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.total.merge(t)
}
