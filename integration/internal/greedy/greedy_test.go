//go:build interop

package greedy

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func start(t *testing.T, c Client, s *rig.Server) *Load {
	t.Helper()
	l, err := c.Prepare(t.Context(), Target{Addr: s.Addr, Size: 0.002})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(l.Stop)
	l.Start()
	return l
}

func TestEveryClientIsServedWithNoRefusal(t *testing.T) {
	s := rig.NewPaddock(t, Settings()).Start()
	empty := s.Metric("zk_znode_count")
	watches := map[string]int{WatchCounter.Name: 2000, WatchedParent.Name: 10, DeafWatchers.Name: 20, WatchHoarders.Name: 80_000}
	for _, c := range All {
		t.Run(c.Name, func(t *testing.T) {
			l := start(t, c, s)
			testkit.Await(t, "an answer", func() error {
				if c.Name != TTLOwner.Name && c.Name != HalfSenders.Name && l.Counts().Answered == 0 {
					return fmt.Errorf("the counts are %+v", l.Counts())
				}
				return nil
			})
			s.AwaitMetric("zk_watch_count", strconv.Itoa(watches[c.Name]))
			s.AwaitMetric("zk_ephemerals_count", "0")
			if counts := l.Counts(); counts.Refused > 0 || counts.Dropped > 0 {
				t.Errorf("the counts are %+v", counts)
			}
			l.Stop()
			conn := s.Dial()
			testkit.Await(t, "its znodes to go", func() error { return c.RemoveZnodes(conn) })
			s.AwaitMetric("zk_znode_count", empty)
		})
	}
}

// A jump of the leader's clock makes TTL znodes due, and a sweep of them can take minutes.
func TestZnodesAreRemovedThoughASweepIsDeletingThem(t *testing.T) {
	const count = 10_000
	conn, root := rig.NewPaddock(t, Settings()).Start().Dial(), TTLOwner.root()
	creates := []proto.Request{create(root)}
	for i := range count {
		due := create(znodes{}.path(root, i))
		due.Op, due.Mode, due.TTLMs = proto.OpCreateTTL, proto.TTL, 1
		creates = append(creates, due)
	}
	if _, err := conn.DoAll(creates); err != nil {
		t.Fatal(err)
	}
	testkit.Await(t, "the sweep to begin", func() error {
		reply, err := conn.Do(get(root))
		if left := reply.Stat.NumChildren; err == nil && (left == 0 || left == count) {
			return fmt.Errorf("%d znodes are left", left)
		}
		return err
	})
	if err := TTLOwner.RemoveZnodes(conn); err != nil {
		t.Fatal(err)
	}
	if reply, err := conn.Do(get(root)); err != nil || reply.Code != proto.NoNode {
		t.Errorf("reading %s gives %v, %v", root, reply.Code, err)
	}
}

func TestLoadCountsRefusedMultisAndOutlivesItsConnections(t *testing.T) {
	s := rig.NewPaddock(t, Settings()).Start()
	l := start(t, MultiWriter, s)
	s.Kill()
	if reply, err := s.Start().Dial().Do(remove("/" + MultiWriter.Name)); err != nil || reply.Code != proto.OK {
		t.Fatal(reply.Code, err)
	}
	testkit.Await(t, "a refusal", func() error {
		if counts := l.Counts(); counts.Refused == 0 || counts.Dropped == 0 {
			return fmt.Errorf("the counts are %+v", counts)
		}
		return nil
	})
}

func startProbe(t *testing.T, s *rig.Server) *Probe {
	t.Helper()
	probe, err := Polite{s.Addr, get("/"), time.Millisecond, time.Minute}.Start(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return probe
}

func awaitServed(t *testing.T, probe *Probe, moment time.Time) {
	t.Helper()
	testkit.Await(t, "an answer", func() error { return probe.WantServed(moment) })
}

func TestStallShowsInEveryRequestThatWasDue(t *testing.T) {
	const stall = 200 * time.Millisecond
	s := rig.NewPaddock(t, Settings()).Start()
	answered, unanswered := startProbe(t, s), startProbe(t, s)
	s.Pause()
	from := time.Now()
	until := from.Add(stall)
	time.Sleep(stall)
	outcomes := []Outcome{unanswered.Stop(from, until)}
	s.Resume()
	awaitServed(t, answered, until)
	for _, o := range append(outcomes, answered.Stop(from, until)) {
		if len(o.Waits) != 200 || o.Wait(51) < stall/2 || o.Expiries > 0 || o.Refusal != nil {
			t.Errorf("%d requests waited %v at the median, with %d expiries and the refusal %v", len(o.Waits), o.Wait(51), o.Expiries, o.Refusal)
		}
	}
}

func TestProbeCountsALostSession(t *testing.T) {
	s := rig.NewPaddock(t, Settings()).Start()
	probe := startProbe(t, s)
	s.Wipe()
	s.Start()
	now := time.Now()
	awaitServed(t, probe, now)
	if expiries := probe.Stop(now, now).Expiries; expiries != 1 {
		t.Errorf("it counted %d expiries", expiries)
	}
}
