package bucket_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/purge"
	"github.com/paddock-zk/paddock/wal"
)

// The tests that use this file run on the clock of testing/synctest, which
// starts at a midnight and on which a week takes no time.

const day = 24 * time.Hour

// state is what a restore to a transaction must give.
type state struct {
	timeline bucket.Timeline
	zxid     int64
	made     time.Time
	digest   uint64
}

// cluster commits transactions to a tree and a log, for real shippers to ship.
type cluster struct {
	t      *testing.T
	store  *memoryStore
	bucket *bucket.Bucket
	config bucket.ShipperConfig

	mu       sync.Mutex
	tree     *tree.Tree
	timeline bucket.Timeline
	logs     string
	log      *os.File
	history  []state
	terms    int64
	leapTo   int64 // The least zxid of the next transaction.
	follows  bool  // Its shippers are chosen under an Apache leader.
}

func newCluster(t *testing.T, r purge.BucketPolicy) *cluster {
	c := &cluster{t: t, store: &memoryStore{objects: map[string][]byte{}}, tree: tree.New()}
	c.bucket = bucket.New(c.store, t.TempDir())
	c.config = bucket.ShipperConfig{
		Interval: 10 * time.Minute, Heartbeat: time.Hour, MinSnapshotInterval: 5 * time.Minute,
		Retention: r, Logger: slog.New(slog.DiscardHandler),
	}
	c.begin(bucket.NewIdentity())
	return c
}

func (c *cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

// begin starts a timeline. No shipper may be running.
func (c *cluster) begin(id bucket.Identity) { c.beginAt(id, 0) }

func (c *cluster) beginAt(id bucket.Identity, forkedAt int64) {
	err := bucket.CutTree(c.tree, 0)
	c.must(err)
	bucket.StampTree(c.tree, id, 0)
	for c.timeline.ID != id.ID {
		if err := c.bucket.Create(c.t.Context(), bucket.Timeline{Identity: id, ForkedAt: bucket.Zxid(forkedAt)}, bucket.SnapshotOf(c.tree.Freeze(), true), bucket.ForkOptions{}); !errors.Is(err, errOutage) {
			c.must(err)
		}
		c.timeline, _ = c.bucket.Latest(c.t.Context())
	}
	c.loseLogs()
}

// loseLogs gives the next shipper a disk that has none of the history so far.
func (c *cluster) loseLogs() {
	c.logs, c.config.Floor = c.t.TempDir(), c.tree.Zxid()
	c.rollLog()
}

func (c *cluster) rollLog() {
	log, err := os.Create(filepath.Join(c.logs, wal.Name(c.tree.Zxid()+1)))
	c.must(err)
	c.t.Cleanup(func() { log.Close() })
	_, err = log.Write(wal.AppendHeader(nil))
	c.must(err)
	c.log = log
}

func (c *cluster) commit(data []byte, digestError uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	x := txn.Txn{
		Header: txn.Header{Zxid: max(c.tree.Zxid()+1, c.leapTo), TimeMs: time.Now().UnixMilli()},
		Change: txn.Change{Type: proto.OpSetData, Path: "/", Data: data, Version: int32(len(c.history) + 1)},
	}
	c.tree.Apply(&x, &tree.Outcome{})
	x.Digest, x.HasDigest = c.tree.Digest()+digestError, true
	_, err := c.log.Write(wal.AppendRecord(nil, x.Append(nil)))
	c.must(err)
	c.history = append(c.history, state{c.timeline, x.Zxid, time.UnixMilli(x.TimeMs), c.tree.Digest()})
}

// write commits n transactions, and gives each a ship interval.
func (c *cluster) write(n int) {
	for range n {
		c.commit([]byte("data"), 0)
		time.Sleep(c.config.Interval)
	}
}

// ship starts a shipper. Stop drains it.
func (c *cluster) ship() (s *bucket.Shipper, stop func()) {
	cfg := c.config
	cfg.Identity, cfg.Logs = c.timeline.Identity, os.DirFS(c.logs)
	// Each is the leader of a later term, on another member.
	c.terms++
	cfg.IsMember, cfg.Leads, cfg.Server = true, !c.follows, bucket.Server{Instance: fmt.Sprint(c.terms), Epoch: c.tree.Zxid()>>32 + c.terms}
	cfg.Members = func() ([]int64, string) { return nil, "" }
	cfg.Readers = func() bucket.Readers { return bucket.Readers{AllCan: true} }
	cfg.CatchUp = func() bool { return false }
	cfg.Committed = func() int64 {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.tree.Zxid()
	}
	cfg.Snapshot = func() bucket.Snapshot {
		c.mu.Lock()
		defer c.mu.Unlock()
		return bucket.SnapshotOf(c.tree.Freeze(), true)
	}
	s = c.bucket.NewShipper(cfg)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- s.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := errors.Join(<-ended, s.Drain(context.Background())); err != nil && !errors.Is(err, bucket.ErrAlarm) {
			c.t.Error(err)
		}
	})
	c.t.Cleanup(stop)
	time.Sleep(cfg.Interval / 2) // So that writes fall between its ticks.
	return s, stop
}

// restore checks the tree that the bucket gives for want.
func (c *cluster) restore(want state, loader bucket.Loader, got *tree.Loader) error {
	_, err := c.bucket.RestoreWith(c.t.Context(), want.timeline, loader, bucket.RestoreOptions{To: bucket.Zxid(want.zxid)})
	if err == nil && (got.Tree.Zxid() != want.zxid || got.Tree.Digest() != want.digest) {
		return errors.New("the tree is not the one that was committed")
	}
	return err
}

// wantRestores checks some twenty of the states since a time, the first and last among them.
func (c *cluster) wantRestores(since time.Time) {
	c.t.Helper()
	states := slices.DeleteFunc(slices.Clone(c.history), func(s state) bool { return s.made.Before(since) })
	for i, want := range states {
		var loader tree.Loader
		if i%(1+len(states)/20) == 0 || i == len(states)-1 {
			c.must(c.restore(want, &loader, &loader))
		}
	}
}

func (c *cluster) verify() bucket.Verification {
	c.t.Helper()
	v, err := c.bucket.Verify(c.t.Context(), c.timeline, c.config.Retention.Window)
	c.must(err)
	return v
}

func onCluster(t *testing.T, r purge.BucketPolicy, test func(*testing.T, *cluster)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, newCluster(t, r)) })
}

// age leaves a snapshot and three transactions for each of five days, and no shipper.
func (c *cluster) age() (snapshots []string) {
	policy := c.config.Retention
	c.config.Retention = purge.BucketPolicy{}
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
