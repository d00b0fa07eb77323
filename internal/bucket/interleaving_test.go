package bucket_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/purge"
	"github.com/paddock-zk/paddock/wal"
)

var seeds = flag.Uint64("seeds", 8, "how many seeds of interleaved shipping, purging and restoring to run")

// slowLoader gives merges and purges time to pull objects from under a restore.
type slowLoader struct{ tree.Loader }

func (l *slowLoader) Apply(record wal.Record) error {
	time.Sleep(10 * time.Second)
	return l.Loader.Apply(record)
}

func TestNoInterleavingBreaksARestoreInsideTheWindow(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { interleave(t, seed) })
		})
	}
}

func interleave(t *testing.T, seed uint64) {
	dice := func(stream uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, stream)) }
	r := dice(0)
	policy := purge.BucketPolicy{Window: time.Duration(4+r.IntN(30)) * time.Hour, Snapshots: r.IntN(4), Daily: r.IntN(3), Weekly: r.IntN(2)}
	c := newCluster(t, policy)
	c.store.dice, c.config.VerifyInterval = dice(1), day
	first := c.store.keys("1/")

	ctx, cancel := context.WithCancel(t.Context())
	var others sync.WaitGroup
	var shipped atomic.Int64 // How many of c.history the bucket is known to have had.
	var restores int
	repeat := func(r *rand.Rand, do func(*rand.Rand)) {
		others.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Duration(r.Int64N(int64(2 * time.Hour)))) {
				do(r)
			}
		})
	}
	repeat(dice(2), func(*rand.Rand) {
		if _, err := c.bucket.Purge(ctx, policy); err != nil && !errors.Is(err, errOutage) && ctx.Err() == nil {
			t.Errorf("purge: %v", err)
		}
	})
	repeat(dice(3), func(r *rand.Rand) {
		if c.restoreInWindow(r, int(shipped.Load())) {
			restores++
		}
	})
	defer others.Wait()
	defer cancel()

	shipper, stop := c.ship()
	for end := time.Now().Add(6 * day); time.Now().Before(end) || len(c.history) < 300; {
		c.write(r.IntN(40))
		for len(c.history) > 0 && c.history[len(c.history)-1].timeline.ID == c.timeline.ID && shipper.Progress().Shipped < c.tree.Zxid() {
			time.Sleep(time.Minute)
		}
		shipped.Store(int64(len(c.history)))
		switch r.IntN(8) {
		case 0:
			time.Sleep(time.Duration(r.Int64N(int64(day))))
		case 1: // A deposed shipper lingers beside the next.
			stopDeposed := stop
			shipper, stop = c.ship()
			c.write(r.IntN(10))
			stopDeposed()
		case 2:
			stop()
			c.loseLogs()
			shipper, stop = c.ship()
		case 3:
			stop()
			c.begin(c.timeline.Next())
			shipper, stop = c.ship()
		case 4, 5, 6:
			shipper.ShipSnapshot()
		}
	}
	stop()
	cancel()
	others.Wait()

	c.store.dice = nil
	c.wantRestores(time.Now().Add(-policy.Window))
	if v := c.verify(); !v.IsSound() {
		t.Errorf("verification: %+v", v)
	}
	if records := c.store.keys("timelines/"); len(records) != c.timeline.Timeline {
		t.Errorf("%d timelines left the records %q", c.timeline.Timeline, records)
	}
	if kept := c.store.keys(first[0]); restores < 10 || policy.Weekly == 0 && len(kept) > 0 {
		t.Errorf("the run showed little: it made %d restores, and kept %q", restores, kept)
	}
}

// restoreInWindow restores one of the first n states, by zxid and by time. It
// reports whether that state was in the window throughout, and so had to succeed.
func (c *cluster) restoreInWindow(r *rand.Rand, n int) bool {
	inWindow := func(s state) bool { return time.Since(s.made) <= c.config.Retention.Window }
	c.mu.Lock()
	states := c.history[:n]
	c.mu.Unlock()
	for len(states) > 0 && !inWindow(states[0]) {
		states = states[1:]
	}
	if len(states) == 0 {
		return false
	}
	want := states[min(r.IntN(len(states)), r.IntN(len(states)))] // The oldest are the most at risk.
	plan, err := c.bucket.PlanRestore(c.t.Context(), want.timeline, bucket.Target{Time: want.made})
	if err == nil && int64(plan.Point.Zxid) != want.zxid {
		err = fmt.Errorf("its time leads to %s", plan.Point.Zxid)
	}
	if loader := new(slowLoader); err == nil {
		err = c.restore(want, loader, &loader.Loader)
	}
	if err != nil && inWindow(want) {
		c.t.Errorf("restore %s, made %s ago, under %+v: %v", bucket.Zxid(want.zxid), time.Since(want.made), c.config.Retention, err)
	}
	return inWindow(want)
}
