//go:build interop && limits

package integration

import (
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	// These make a snapshot of 291 MiB.
	catchUpZnodes, catchUpValue = 280_000, 1000
	// catchUpHeadroom is the most that a member's peak may be, against its steady memory.
	catchUpHeadroom = 1.3
)

// residentMiB reads VmRSS, or the peak, VmHWM.
func residentMiB(t *testing.T, m *rig.Member, field string) float64 {
	t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", m.Pid()))
	if err != nil {
		t.Fatal(err)
	}
	kib, _ := strconv.Atoi(string(regexp.MustCompile(field + `:\s*(\d+) kB`).FindSubmatch(status)[1]))
	return float64(kib) / 1024
}

func resetPeak(t *testing.T, m *rig.Member) {
	t.Helper()
	if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", m.Pid()), []byte("5"), 0); err != nil {
		t.Fatal(err)
	}
}

// catchUpTrio is three voters with a large tree.
type catchUpTrio struct {
	leader, follower *rig.Member
	conn             *client.Conn
	written          int
	atRest           float64 // A member's memory with the tree, and no garbage.

	followerUnderLoad, leaderUnderLoad float64
}

func startCatchUpTrio(t *testing.T, store *rig.MinIO, extra rig.Settings) *catchUpTrio {
	settings := rig.Settings{"tickTime": "2000", "initLimit": "60", "syncLimit": "15", "forceSync": "no", "maxSessionTimeout": "3600000"}
	maps.Copy(settings, extra)
	e := rig.NewEnsemble(t, rig.Paddock, 3, settings)
	if store != nil {
		bucket := store.NewBucket(t)
		for _, m := range e.Members {
			store.Attach(bucket, m.Server)
		}
	}
	c := &catchUpTrio{leader: e.Start(e.Members...)}
	c.follower, c.conn = e.Except(c.leader)[0], c.leader.Dial()
	mustDo(t, c.conn, createOpen("/tree"))
	c.mustWrite(t, catchUpZnodes)
	c.atRest = restingMiB(t, c.follower)
	return c
}

// restingMiB waits until an idle member's memory has been level for longer than it takes to return garbage.
func restingMiB(t *testing.T, m *rig.Member) (level float64) {
	var since time.Time
	m.Await("its memory to be level", func() error {
		if now := residentMiB(t, m, "VmRSS"); math.Abs(now-level) > 2 {
			level, since = now, time.Now()
		}
		if time.Since(since) < 4*time.Second {
			return fmt.Errorf("it has just changed, to %.0f MiB", level)
		}
		return nil
	})
	return level
}

// write creates the znodes, and then sets them in an order that touches all parts of the tree.
func (c *catchUpTrio) write(count int) error {
	value := make([]byte, catchUpValue)
	for batch := make([]proto.Request, 500); count > 0; count -= len(batch) {
		for i := range batch {
			batch[i] = createOpen(fmt.Sprintf("/tree/n%07d", c.written*7919%catchUpZnodes))
			if batch[i].Data = value; c.written >= catchUpZnodes {
				batch[i].Op, batch[i].Version = proto.OpSetData, proto.AnyVersion
			}
			c.written++
		}
		replies, err := c.conn.DoAll(batch)
		if err != nil {
			return err
		} else if code := replies[len(replies)-1].Code; code != proto.OK {
			return fmt.Errorf("a write got %v", code)
		}
	}
	return nil
}

func (c *catchUpTrio) mustWrite(t *testing.T, count int) {
	t.Helper()
	if err := c.write(count); err != nil {
		t.Fatal(err)
	}
}

// load writes as fast as one client can.
func (c *catchUpTrio) load(t *testing.T) (stop func()) {
	var isStopped atomic.Bool
	var writer sync.WaitGroup
	writer.Go(func() {
		for !isStopped.Load() {
			if err := c.write(1); err != nil {
				t.Error(err)
				return
			}
		}
	})
	return func() { isStopped.Store(true); writer.Wait() }
}

// steadyUnderLoad returns the peaks of members that are in step, while the whole tree is written twice.
func (c *catchUpTrio) steadyUnderLoad(t *testing.T) (follower, leader float64) {
	resetPeak(t, c.follower)
	resetPeak(t, c.leader)
	c.mustWrite(t, 2*catchUpZnodes)
	mustDo(t, c.follower.Dial(), proto.Request{Op: proto.OpSync, Path: "/"})
	return residentMiB(t, c.follower, "VmHWM"), residentMiB(t, c.leader, "VmHWM")
}

// rejoin starts the follower, and checks each member's peak up to the moment that it has caught up.
func (c *catchUpTrio) rejoin(t *testing.T, mode string, followerSteady, leaderSteady float64) {
	resetPeak(t, c.leader)
	c.follower.Start()
	mustDo(t, c.follower.Dial(), proto.Request{Op: proto.OpSync, Path: "/"})
	follower, leader := residentMiB(t, c.follower, "VmHWM"), residentMiB(t, c.leader, "VmHWM")
	t.Logf("by %s, the follower's peak was %.0f MiB, %.2f times its steady %.0f and %.2f times its %.0f at rest; the leader's was %.0f MiB, %.2f times its steady %.0f",
		c.follower.Syncs(), follower, follower/followerSteady, followerSteady, follower/c.atRest, c.atRest, leader, leader/leaderSteady, leaderSteady)
	if follower > catchUpHeadroom*followerSteady || leader > catchUpHeadroom*leaderSteady {
		t.Errorf("a peak is more than %v times the steady memory", catchUpHeadroom)
	}
	if modes := c.follower.Syncs(); !slices.Equal(modes, []string{mode}) {
		t.Errorf("it synced by %s, want %s", modes, mode)
	}
}

// measure has the follower miss something and return, first with no writes and then under load.
func (c *catchUpTrio) measure(t *testing.T, name, mode string, miss func(t *testing.T)) {
	t.Run(name+", idle", func(t *testing.T) {
		miss(t)
		c.rejoin(t, mode, c.atRest, restingMiB(t, c.leader))
	})
	t.Run(name+", under load", func(t *testing.T) {
		if c.followerUnderLoad == 0 {
			c.followerUnderLoad, c.leaderUnderLoad = c.steadyUnderLoad(t)
		}
		miss(t)
		defer c.load(t)()
		c.rejoin(t, mode, c.followerUnderLoad, c.leaderUnderLoad)
	})
}

func TestPeakOfAFollowerThatCatchesUpFromTheLeader(t *testing.T) {
	c := startCatchUpTrio(t, nil, nil)
	missing := func(writes int) func(*testing.T) {
		return func(t *testing.T) {
			c.follower.Stop()
			c.mustWrite(t, writes)
		}
	}
	c.measure(t, "20 MB missed", "DIFF", missing(20_000))
	c.measure(t, "150 MB missed", "DIFF", missing(150_000))
	c.measure(t, "350 MB missed", "SNAP", missing(350_000))
}

func TestPeakOfAFollowerThatCatchesUpFromTheBucket(t *testing.T) {
	c := startCatchUpTrio(t, rig.StartMinIO(t), nil)
	c.measure(t, "its disk lost", "DIFF", func(t *testing.T) {
		c.mustWrite(t, 100_000) // So the bucket has writes that leave garbage.
		awaitShipped(t, c.leader.Server)
		wipe(c.follower)
	})
}

func TestPeakOfAFollowerThatCatchesUpPastPurgedLogs(t *testing.T) {
	c := startCatchUpTrio(t, rig.StartMinIO(t), rig.Settings{"snapCount": "10000"})
	c.measure(t, "150 MB missed", "DIFF", func(t *testing.T) {
		c.follower.Stop()
		for range 10 { // A pause lets each snapshot end, and purge.
			c.mustWrite(t, 15_000)
			awaitShipped(t, c.leader.Server)
		}
	})
	if n := strings.Count(c.leader.Output(), "a DIFF begins in the bucket"); n != 2 {
		t.Errorf("%d of the two DIFFs began in the bucket", n)
	}
}
