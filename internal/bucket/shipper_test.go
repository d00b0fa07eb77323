package bucket_test

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/objectstore/storetest"
	"github.com/paddock-zk/paddock/purge"
	"github.com/paddock-zk/paddock/snapshot"
)

func TestQuietServerStaysSmallAcrossShippersThatLackItsLogs(t *testing.T) {
	onCluster(t, purge.BucketPolicy{Window: 2 * day, Snapshots: 3}, func(t *testing.T, c *cluster) {
		for range 30 { // A week, in turns of fewer segments than a merge waits for.
			_, stop := c.ship()
			c.write(33)
			stop()
			c.loseLogs()
			plan, err := c.bucket.PlanRestore(t.Context(), c.timeline, bucket.Target{})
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

func TestIdleServerShipsOneLastSnapshotAndKeepsItFresh(t *testing.T) {
	onCluster(t, purge.BucketPolicy{Window: day, Snapshots: 1}, func(t *testing.T, c *cluster) {
		c.ship()
		c.write(3)
		c.store.takeCalls("")
		time.Sleep(10 * day)
		puts, left := c.store.takeCalls("put 1/snapshots/"), c.store.keys("1/")
		if len(puts) < 10 || len(puts) > 20 || len(slices.Compact(puts)) != 1 || len(left) != 1 {
			t.Errorf("put %q and left %q; want one snapshot, stored again once or twice in each window", puts, left)
		}
		c.wantRestores(c.history[2].made)
	})
}

func TestMergesRewriteEachByteOnlyAFewTimes(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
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
			onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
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
	tree.Loader
	snapshots  int
	afterFirst func()
}

func (l *countingLoader) LoadSnapshot(r io.Reader, c snapshot.Compression, last int64) error {
	l.snapshots++
	if l.snapshots == 1 {
		l.afterFirst()
	}
	return l.Loader.LoadSnapshot(r, c, last)
}

// A large tree takes longer to load than a shipper takes between merges.
func TestRestoreKeepsItsTreeWhenAMergeOvertakesIt(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		c.ship()
		c.write(90)
		loader := &countingLoader{afterFirst: func() { c.write(20) }}
		c.must(c.restore(c.history[89], loader, &loader.Loader))
		if segments := len(c.store.keys("1/logs/")); loader.snapshots != 1 || segments > 20 {
			t.Errorf("loaded %d snapshots, beside %d segments", loader.snapshots, segments)
		}
	})
}

func TestOwnerReplacesAnArchivedSnapshotThatTheTipNeeds(t *testing.T) {
	onCluster(t, purge.BucketPolicy{Window: 30 * day}, func(t *testing.T, c *cluster) {
		c.config.Heartbeat = time.Minute
		shipper, _ := c.ship()
		c.write(3)
		base := c.store.keys("1/snapshots/")[0]
		c.store.locked(func() { c.store.archived = map[string]time.Time{base: time.Now()} })
		time.Sleep(time.Hour)
		result, err := c.bucket.Verify(t.Context(), c.timeline, c.config.Retention.Window)
		c.must(err)
		if !result.Complete || shipper.Progress().Gaps != 1 || len(result.Damage) != 1 || !strings.Contains(result.Damage[0].Reason, "storage class") {
			t.Errorf("got %+v and %d gaps", result, shipper.Progress().Gaps)
		}
		if !slices.Contains(c.store.keys("1/snapshots/"), base) {
			t.Error("the archived snapshot was deleted")
		}
	})
}

func TestMemberThatWasSentASnapshotLetsTheLastShipperCloseTheGap(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		c.ship()
		c.commit([]byte("unshipped"), 0)
		c.loseLogs()
		c.follows = true
		next, _ := c.ship()
		c.write(3)
		if p := next.Progress(); p.Gaps != 0 || p.Shipped != c.tree.Zxid() {
			t.Errorf("got %+v", p)
		}
	})
}

func TestHeavyLoadIsShippedBeforeTheIntervalIsOut(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		shipper, _ := c.ship()
		for value := make([]byte, 1<<20); len(c.history) < 130; {
			c.commit(value, 0)
		}
		time.Sleep(c.config.Interval * 3 / 4)
		c.commit([]byte("hurried"), 0)
		time.Sleep(c.config.Interval / 2)
		hurried := c.tree.Zxid()
		c.commit([]byte("not hurried"), 0)
		time.Sleep(c.config.Interval / 8)
		if shipped := shipper.Progress().Shipped; shipped != hurried {
			t.Errorf("shipped up to %d, want %d", shipped, hurried)
		}
	})
}
