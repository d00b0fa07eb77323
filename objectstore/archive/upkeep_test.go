package archive_test

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/fork"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/storetest"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/objectstore/archive"
	"github.com/paddock-zk/paddock/snapshot"
)

func onCluster(t *testing.T, r archive.Retention, test func(*testing.T, *cluster)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newCluster(t, r)) })
}

func TestQuietServerStaysSmallAcrossShippersThatLackItsLogs(t *testing.T) {
	onCluster(t, archive.Retention{Window: 2 * day, Snapshots: 3}, func(t *testing.T, c *cluster) {
		for range 30 { // A week, in turns of fewer segments than a merge waits for.
			_, stop := c.ship()
			c.write(33)
			stop()
			c.loseLogs()
			plan, err := c.archive.PlanRestore(t.Context(), c.timeline, archive.Goal{})
			c.must(err)
			if keys := c.store.keys(""); len(keys) > 115 || plan.Segments > 101 || int64(plan.Tip-plan.Snapshot) > 150 {
				t.Fatalf("the bucket has %d objects, and a restore plans %+v", len(keys), plan)
			}
		}
		if snapshots := c.store.keys("1/snapshots/"); len(snapshots) != 3 {
			t.Errorf("kept %q, want one for each of three days", snapshots)
		}
		c.wantRestores(time.Now().Add(-2 * day))
	})
}

func TestIdleServerShipsOneLastSnapshot(t *testing.T) {
	onCluster(t, archive.Retention{Window: day, Snapshots: 1}, func(t *testing.T, c *cluster) {
		c.ship()
		c.write(3)
		c.store.takeCalls("")
		time.Sleep(10 * day)
		if puts, left := c.store.takeCalls("put 1/snapshots/"), c.store.keys("1/"); len(puts) != 1 || len(left) != 2 {
			t.Errorf("put %q and left %q; want one snapshot, and the heartbeat", puts, left)
		}
		c.wantRestores(c.history[2].made)
	})
}

func TestMergesRewriteEachByteOnlyAFewTimes(t *testing.T) {
	onCluster(t, archive.Retention{}, func(t *testing.T, c *cluster) {
		c.config.Interval = time.Second
		c.ship()
		for data := range slices.Chunk(storetest.Random(1200*2000), 2000) {
			c.commit(data, 0)
			time.Sleep(time.Second)
		}
		c.write(1)
		var rewritten int64
		for _, call := range c.store.takeCalls("put 1/logs/") {
			var after, last int64
			_, err := fmt.Sscanf(call, "put 1/logs/%16x-%16x", &after, &last)
			c.must(err)
			rewritten += last - after
		}
		if left := c.store.keys("1/logs/"); rewritten > 5*1200 || len(left) > 101 {
			t.Errorf("1200 transactions were uploaded %d times, and are in %d objects", rewritten, len(left))
		}
		c.wantRestores(c.history[1190].made)
	})
}

func TestBusyServerPacesItsSnapshots(t *testing.T) {
	for name, want := range map[string]struct{ treeSize, least, most int }{
		"by time": {0, 5, 6},
		"by size": {150_000, 2, 3}, // The logs come to about 400,000 bytes.
	} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, archive.Retention{}, func(t *testing.T, c *cluster) {
				c.config.Interval = 3 * time.Second
				c.tree.Apply(&txn.Txn{Header: txn.Header{Zxid: c.tree.Zxid()}, Change: txn.Change{
					Type: proto.OpCreate, Path: "/large", Data: storetest.Random(want.treeSize), ACL: acl.Open, ParentCVersion: txn.NextCVersion,
				}}, &tree.Outcome{})
				c.begin(c.timeline.Next())
				c.store.takeCalls("")
				for range 10 { // A new shipper must not start the count afresh.
					shipper, stop := c.ship()
					for range 60 {
						c.commit(storetest.Random(600 * 500)[500*len(c.history):][:500], 0)
						shipper.ShipSnapshot()
						time.Sleep(c.config.Interval)
					}
					stop()
				}
				if puts := c.store.takeCalls("put 2/snapshots/"); len(puts) < want.least || len(puts) > want.most {
					t.Errorf("600 requests in half an hour shipped %d snapshots", len(puts))
				}
			})
		})
	}
}

type countingLoader struct {
	image.Loader
	snapshots  int
	afterFirst func()
}

func (l *countingLoader) LoadSnapshot(r io.Reader, c snapshot.Compression, last int64) error {
	if l.snapshots++; l.snapshots == 1 {
		l.afterFirst()
	}
	return l.Loader.LoadSnapshot(r, c, last)
}

// A large tree takes longer to load than a shipper takes between merges.
func TestRestoreKeepsItsTreeWhenAMergeOvertakesIt(t *testing.T) {
	onCluster(t, archive.Retention{}, func(t *testing.T, c *cluster) {
		c.ship()
		c.write(90)
		loader := &countingLoader{afterFirst: func() { c.write(20) }}
		c.must(c.restore(c.history[89], loader, &loader.Loader))
		if segments := len(c.store.keys("1/logs/")); loader.snapshots != 1 || segments > 20 {
			t.Errorf("loaded %d snapshots, beside %d segments", loader.snapshots, segments)
		}
	})
}

func TestPurgeRequestsDoNotGrowWithTheObjects(t *testing.T) {
	onCluster(t, archive.Retention{Window: 30 * day}, func(t *testing.T, c *cluster) {
		shipper, _ := c.ship()
		for range 40 {
			c.write(3)
			shipper.ShipSnapshot()
		}
		time.Sleep(2 * day)
		c.store.takeCalls("")
		time.Sleep(10 * time.Hour)
		calls := slices.DeleteFunc(c.store.takeCalls(""), func(call string) bool {
			return strings.HasSuffix(call, "timelines/") || strings.HasSuffix(call, ".json")
		})
		if len(c.store.keys("1/snapshots/")) < 30 || !slices.Equal(calls, slices.Repeat([]string{"list "}, 10)) {
			t.Errorf("ten purges of %d objects called %q", len(c.store.keys("")), calls)
		}
	})
}

// age leaves a snapshot and three transactions for each of five days, and no shipper.
func (c *cluster) age() (snapshots []string) {
	policy := c.config.Retention
	c.config.Retention = archive.Retention{}
	_, stop := c.ship()
	for range 4 {
		c.write(3)
		time.Sleep(time.Until(time.Now().Truncate(day).Add(day + 2*time.Hour + c.config.Interval/2)))
	}
	c.write(3)
	time.Sleep(time.Hour)
	stop()
	c.config.Retention = policy
	return c.store.keys("1/snapshots/")
}

func (c *cluster) purge() {
	c.t.Helper()
	before := c.store.keys("")
	planned, err := c.archive.PlanPurge(c.t.Context(), c.config.Retention)
	c.must(err)
	done, err := c.archive.Purge(c.t.Context(), c.config.Retention)
	c.must(err)
	want := slices.DeleteFunc(before, func(key string) bool {
		return slices.ContainsFunc(planned.Deletions, func(d archive.Deletion) bool { return d.Key == key })
	})
	if got := c.store.keys(""); !slices.Equal(got, want) || !slices.Equal(planned.Deletions, done.Deletions) {
		c.t.Fatalf("planned %v, and left %q", planned.Deletions, got)
	}
}

func TestPurgeDoesNotCountOnADamagedSnapshot(t *testing.T) {
	for name, at := range map[string]int{"label": 0, "contents": -9} {
		t.Run(name, func(t *testing.T) {
			onCluster(t, archive.Retention{Window: day}, func(t *testing.T, c *cluster) {
				snapshots := c.age()
				c.store.flip(snapshots[3], at)
				c.purge()
				if left := c.store.keys("1/snapshots/"); !slices.Equal(left, snapshots[2:]) {
					t.Errorf("left %q of %q; want the last three", left, snapshots)
				}
				c.wantRestores(time.Now().Add(-day))
			})
		})
	}
}

func TestPurgeHoldsBackWhileTheTipCannotBeRestored(t *testing.T) {
	onCluster(t, archive.Retention{Window: day}, func(t *testing.T, c *cluster) {
		c.age()
		segments := c.store.keys("1/logs/")
		c.store.remove(segments[len(segments)-1])
		before := c.store.keys("")
		if _, err := c.archive.Purge(t.Context(), c.config.Retention); !errors.Is(err, archive.ErrDamaged) || !slices.Equal(before, c.store.keys("")) {
			t.Errorf("got %v, and %q is left", err, c.store.keys(""))
		}
	})
}

func TestShipperPurgesNothingDuringAnAlarm(t *testing.T) {
	onCluster(t, archive.Retention{Window: day}, func(t *testing.T, c *cluster) {
		c.age()
		before := c.store.keys("")
		c.timeline.Identity = archive.NewIdentity()
		shipper, _ := c.ship()
		time.Sleep(3 * day)
		if err := shipper.Progress().Err; !errors.Is(err, archive.ErrAlarm) || !slices.Equal(before, c.store.keys("")) {
			t.Errorf("got %v, and %q is left", err, c.store.keys(""))
		}
	})
}

func TestShipperPurgesEarlierTimelinesAndFailedForksButNothingElse(t *testing.T) {
	onCluster(t, archive.Retention{Window: 2 * day, Snapshots: 1}, func(t *testing.T, c *cluster) {
		c.age()
		failedFork := func(id archive.Identity) {
			c.must(c.archive.Create(t.Context(), archive.Timeline{Identity: id}, fork.Snapshot(c.tree.Freeze(), true)))
			c.store.remove(fmt.Sprintf("timelines/%d.json", id.Timeline))
		}
		failedFork(c.timeline.Next())
		failedFork(c.timeline.Next().Next())
		failedFork(c.timeline.Next().Next().Next())
		strangers := map[string][]byte{"notes.txt": {1}, "1/notes.txt": {1}, "1/logs/notes.txt": {1}, "4/heartbeat.json": {1}}
		maps.Copy(c.store.objects, strangers)
		c.begin(c.timeline.Next())
		want := slices.Concat(slices.Collect(maps.Keys(strangers)), c.store.keys("timelines/"), c.store.keys("4/snapshots/"),
			[]string{"2/heartbeat.json", fmt.Sprintf("2/snapshots/%016x-%s.zst", int64(c.timeline.Base), c.timeline.ID)})

		c.ship()
		time.Sleep(day)
		c.wantRestores(time.Now().Add(-2 * day))
		time.Sleep(day + 2*time.Hour)
		if slices.Sort(want); !slices.Equal(c.store.keys(""), want) {
			t.Errorf("left %q, want %q", c.store.keys(""), want)
		}
	})
}

func TestDailySnapshotsOutliveTheWindowAndAreNoGap(t *testing.T) {
	onCluster(t, archive.Retention{Window: time.Hour, Daily: 4}, func(t *testing.T, c *cluster) {
		snapshots := c.age()
		c.purge()
		if v := c.verify(); !v.IsSound() || !slices.Equal(c.store.keys("1/snapshots/"), snapshots[1:]) || len(c.store.keys("1/logs/")) != 3 {
			t.Errorf("left %q, which verifies as %+v", c.store.keys(""), v)
		}
		var loader image.Loader
		c.must(c.restore(c.history[2], &loader, &loader))
	})
}
