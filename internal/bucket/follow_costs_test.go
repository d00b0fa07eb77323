package bucket_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/purge"
)

// tailLister counts the objects that its listings give.
type tailLister struct {
	*memoryStore
	listed int
}

func (s *tailLister) ListAfter(ctx context.Context, folder, key string) ([]objectstore.Object, error) {
	objects, err := objectstore.ListAfter(ctx, s.memoryStore, folder, key)
	s.listed += len(objects)
	return objects, err
}

func TestPollCostsTheSameHoweverLongTheHistory(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		c.config.Heartbeat = 100 * day
		c.ship()
		store := &tailLister{memoryStore: &memoryStore{}}
		f := c.follow(store)
		poll := func() string {
			store.objects, store.listed = c.store.snapshot(), 0
			c.must(f.step())
			f.wantAt(c.tree.Zxid())
			var verbs []string
			for _, call := range store.takeCalls("") {
				verbs = append(verbs, strings.Fields(call)[0])
			}
			return fmt.Sprint(verbs, store.listed)
		}
		poll()
		for i := range 300 {
			c.write(1)
			if busy, idle := poll(), poll(); busy != "[list get get] 1" || idle != "[list get] 0" {
				t.Fatalf("after %d writes, a poll makes the calls and lists the objects %s, and when idle %s", i+1, busy, idle)
			}
		}
		if n := len(c.store.keys("1/logs/")); n > 200 {
			t.Fatalf("%d segments were left, so no merge went on beside the follower", n)
		}
	})
}

func TestNewOwnerMergeAndLateObjectListOnlyRecentHistory(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		_, stop := c.ship()
		c.write(1)
		const old = 5000 // Large segments, which no merge takes. A snapshot follows them, so none is read.
		first := c.tree.Zxid()
		stop()
		c.tree.Apply(&txn.Txn{Header: txn.Header{Zxid: first + 1<<30}, Change: txn.Change{Type: proto.OpCloseSession}}, &tree.Outcome{})
		c.loseLogs()
		_, stop = c.ship()
		c.write(2)

		store := &tailLister{memoryStore: &memoryStore{}}
		f := c.follow(store)
		step := func(hidden string) error {
			store.objects, store.listed = c.store.snapshot(), 0
			for i := range int64(old) {
				store.objects[fmt.Sprintf("1/logs/%016x-%016x-expired.zst", first+i, first+i+1)] = []byte("old")
			}
			delete(store.objects, hidden)
			return f.step()
		}
		c.must(step(""))
		wantCheap := func(after string) {
			t.Helper()
			c.must(step(""))
			if f.wantAt(c.tree.Zxid()); store.listed >= old {
				t.Errorf("after %s, a poll lists %d objects", after, store.listed)
			}
		}
		stop()
		c.ship()
		c.write(1)
		wantCheap("a change of owner")
		c.write(120)
		wantCheap("a merge of segments that it lacked")
		c.write(2)
		keys := c.store.keys("1/logs/")
		if err := step(keys[len(keys)-2]); !errors.Is(err, bucket.ErrIncomplete) || store.listed >= old {
			t.Errorf("at a hole, a poll lists %d objects, and returns %v", store.listed, err)
		}
		wantCheap("a late object")
	})
}

func TestManualGivesAReplicasCost(t *testing.T) {
	manual, err := os.ReadFile("../../docs/replicas.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, interval := range []string{"400ms", "1s", "5s"} {
		cfg, _, err := config.Parse(config.FromMap("the test", map[string]string{
			"dataDir": "/data", "clientPort": "2181", "bucket.url": "s3://bucket", "bucket.pollInterval": interval,
		}))
		if err != nil {
			t.Fatal(err)
		}
		idle, async := bucket.MonthlyReplicaCost(&cfg)
		cfg.Bucket.Sync = true
		_, sync := bucket.MonthlyReplicaCost(&cfg)
		if row := fmt.Sprintf("| %s | $%.2f | $%.2f | $%.2f |", interval, idle, async, sync); !strings.Contains(string(manual), row) {
			t.Errorf("the manual lacks %s", row)
		}
	}
}
