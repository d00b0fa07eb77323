//go:build interop

package speed

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/testkit"
)

const valueSize = 100

// shape is what differs between loads.
type shape struct{ connections, inFlight, writePercent, rate int }

var (
	pipedWrites = shape{16, 64, 100, 0}
	fixedWrites = shape{16, 64, 100, 20_000}
)

func (s shape) measure(c *cluster, t timing) (m measurement) {
	c.under(c.leaderLast(), s, func(l *bench.Load) { m = c.watch(l, t) })
	return m
}

type load struct {
	row      string
	traffic  traffic
	readings []reading
}

// traffic is a shape or a scenario.
type traffic interface {
	measure(*cluster, timing) measurement
}

// timing is how long traffic runs before it is measured, and then for how long it is.
type timing struct {
	profile        string
	leadIn, window time.Duration
}

// measurement is what some traffic did. It counts requests, or a scenario's cycles.
type measurement struct {
	count, seconds, cpuSeconds float64
	sample                     *bench.Sample
}

// suite is loads that share their servers.
type suite struct {
	name   string
	loads  []load
	window func() time.Duration
	// Apache first runs each load for this share of WARMUP, if the common warm-up leaves its code cold.
	rehearsal float64
}

func wholeWindow() time.Duration { return *window }

var suites = []suite{
	{"loads", loads, wholeWindow, 0},
	{"app", appLoads, wholeWindow, 1.0 / 3},
	{"wide", operationLoads, shortWindow, 0.05},
}

// reading is a figure that a load gives.
type reading struct {
	work       string
	percentile float64 // Of the latency. 0 reads the rate.
}

var loads = []load{
	{"piped-writes", pipedWrites, []reading{
		{"Piped writes", 0},
		{"p99 of piped writes", 99},
	}},
	{"piped-reads", shape{16, 64, 0, 0}, []reading{{"Piped reads", 0}}},
	{"piped-mixed", shape{16, 64, 10, 0}, []reading{{"Piped, 10% writes", 0}}},
	{"unpiped-writes", shape{64, 1, 100, 0}, []reading{{"64 connections, one write each", 0}}},
	{"unpiped-reads", shape{64, 1, 0, 0}, []reading{
		{"64 connections, one read each", 0},
		{"p99 of those reads", 99},
	}},
	{"unpiped-latency", shape{1, 1, 100, 0}, []reading{{"One write at a time, median", 50}}},
}

func anyWanted(loads []load) bool {
	return slices.ContainsFunc(loads, func(l load) bool { return wanted(l.row) })
}

func (s suite) measure(b *testing.B, kind rig.Kind, servers int) {
	c := newCluster(b, kind, servers).start()
	c.warmUp()
	s.measureOn(c, nameOfSize(servers))
}

// warmUp shows Apache's compiler reads and writes, in batches and alone.
func (c *cluster) warmUp() {
	if c.kind == rig.Apache {
		for _, s := range []shape{{16, 64, 50, 0}, {64, 1, 50, 0}} {
			c.under(c.addrs(), s, func(l *bench.Load) { sample(l, *warmUp/2) })
		}
	}
}

func (s suite) measureOn(c *cluster, where string) {
	for _, l := range s.loads {
		if !wanted(l.row) {
			continue
		}
		t := timing{fmt.Sprintf("%s-%d", l.row, len(c.servers)), s.window() / 4, s.window()}
		if c.kind == rig.Apache {
			t.leadIn += time.Duration(s.rehearsal * float64(*warmUp))
		}
		m, side := l.traffic.measure(c, t), sideOf(c.kind)
		for _, r := range l.readings {
			if work := where + ": " + r.work; r.percentile == 0 {
				line{againstApache, work, perSecond}.record(side, m.count/m.seconds)
			} else {
				line{againstApache, work, seconds}.record(side, m.sample.Latency(r.percentile).Seconds())
			}
		}
		line{againstItsCPU, where + ": " + l.row, microseconds}.record(side, m.cpuSeconds/m.count)
		c.awaitShipped()
	}
}

// watch measures a load that has just begun.
func (c *cluster) watch(l *bench.Load, t timing) (m measurement) {
	if early := untilAfter(l, t.leadIn); early.Refused() > 0 {
		c.checked(early)
	}
	c.timed(t.profile, func() {
		before := c.cpuSeconds()
		m.sample = c.checked(sampleOfSome(l, t.window))
		m.cpuSeconds = c.cpuSeconds() - before
	})
	m.count, m.seconds = float64(m.sample.Succeeded()), m.sample.Elapsed.Seconds()
	return m
}

func nameOfSize(servers int) string { return map[int]string{1: "1 server", 3: "3 servers"}[servers] }

// leaderLast returns the addresses so that a lone connection goes to a follower, whichever member won.
func (c *cluster) leaderLast() (addrs []string) {
	if c.entrances != nil {
		return c.entrances
	}
	if c.ensemble == nil {
		return c.addrs()
	}
	for _, m := range c.ensemble.LeaderLast() {
		addrs = append(addrs, m.Addr)
	}
	return addrs
}

// under runs a load for as long as watch does.
func (c *cluster) under(addrs []string, s shape, watch func(*bench.Load)) {
	c.b.Helper()
	l, err := bench.Start(c.b.Context(), bench.Config{
		Servers: addrs, Dial: c.dial, Parent: "/", Znodes: 1000, ValueSize: valueSize,
		Connections: s.connections, InFlight: s.inFlight, WritePercent: s.writePercent, Rate: s.rate,
	})
	must(c.b, err)
	defer func() { must(c.b, l.Stop()) }()
	watch(l)
}

func leadIn(l *bench.Load) { sample(l, *window/4) }

// sample returns what l does from now on, for the given time.
func sample(l *bench.Load, length time.Duration) *bench.Sample {
	l.Take()
	return untilAfter(l, length)
}

// sampleOfSome goes on while nothing has succeeded, since a server may stall for longer than a short window.
func sampleOfSome(l *bench.Load, length time.Duration) *bench.Sample {
	s := sample(l, length)
	for range testkit.Patience / length {
		if s.Succeeded() > 0 {
			break
		}
		s.Add(untilAfter(l, length))
	}
	return s
}

// untilAfter returns what l has done since the last sample, once the given time has passed.
func untilAfter(l *bench.Load, length time.Duration) *bench.Sample {
	select {
	case <-time.After(length):
	case <-l.Failed():
	}
	return l.Take()
}

func (c *cluster) checked(s *bench.Sample) *bench.Sample {
	c.b.Helper()
	if s.Succeeded() == 0 || s.Refused() > 0 {
		c.b.Fatalf("%d requests succeeded, and these were refused: %v", s.Succeeded(), s.Refusals)
	}
	return s
}
