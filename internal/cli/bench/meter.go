package bench

import (
	"runtime"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// A latency is kept to three digits, between these bounds.
const (
	shortestLatency = 100 * time.Nanosecond
	longestLatency  = 24 * time.Hour
)

// Sample is what was answered in a stretch of time.
type Sample struct {
	Elapsed   time.Duration
	Refusals  map[proto.Code]int64 // They count towards neither the rate nor the latencies.
	latencies *hdrhistogram.Histogram
}

// NewSample returns an empty sample, to add others to.
func NewSample() *Sample {
	return &Sample{Refusals: map[proto.Code]int64{}, latencies: hdrhistogram.New(int64(shortestLatency), int64(longestLatency), 3)}
}

// Add extends s by other.
func (s *Sample) Add(other *Sample) {
	s.Elapsed += other.Elapsed
	s.latencies.Merge(other.latencies)
	for code, count := range other.Refusals {
		s.Refusals[code] += count
	}
}

// Succeeded returns how many requests were answered with OK.
func (s *Sample) Succeeded() int64 { return s.latencies.TotalCount() }

// Refused returns how many got any other answer.
func (s *Sample) Refused() (total int64) {
	for _, count := range s.Refusals {
		total += count
	}
	return total
}

// PerSecond returns the rate of the requests that succeeded.
func (s *Sample) PerSecond() float64 { return float64(s.Succeeded()) / max(s.Elapsed, 1).Seconds() }

// Latency returns a percentile, such as the 99th.
func (s *Sample) Latency(percentile float64) time.Duration {
	return time.Duration(s.latencies.ValueAtPercentile(percentile))
}

// meter has a tally for each thread, since one for each of 10,000 connections would take gigabytes.
type meter struct {
	tallies []tally
	since   time.Time
}

func newMeter() *meter {
	m := &meter{tallies: make([]tally, runtime.GOMAXPROCS(0)), since: time.Now()}
	for i := range m.tallies {
		m.tallies[i].sample = NewSample()
	}
	return m
}

func (m *meter) tally(connection int) *tally { return &m.tallies[connection%len(m.tallies)] }

func (m *meter) take() *Sample {
	taken := make([]*Sample, len(m.tallies))
	for i := range taken {
		taken[i] = NewSample()
	}
	for i := range taken {
		taken[i] = m.tallies[i].swap(taken[i])
	}
	now := time.Now()
	for _, other := range taken[1:] {
		taken[0].Add(other)
	}
	taken[0].Elapsed, m.since = now.Sub(m.since), now
	return taken[0]
}

// tally is locked once for a batch of replies.
type tally struct {
	sync.Mutex
	sample *Sample

	// Requests that left together and returned together are recorded together.
	latency time.Duration
	repeats int64
}

func (t *tally) count(latency time.Duration) {
	if latency != t.latency {
		t.record()
		t.latency = latency
	}
	t.repeats++
}

func (t *tally) record() {
	_ = t.sample.latencies.RecordValues(int64(min(t.latency, longestLatency)), t.repeats) // It fails only out of bounds.
	t.repeats = 0
}

func (t *tally) swap(empty *Sample) (full *Sample) {
	t.Lock()
	defer t.Unlock()
	t.record()
	full, t.sample = t.sample, empty
	return full
}
