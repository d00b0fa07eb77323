package bucket_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/purge"
	"github.com/paddock-zk/paddock/wal"
)

// tail is a follower whose every state is checked against what its cluster committed.
type tail struct {
	*bucket.Follower
	c      *cluster
	loader *tree.Loader // Nil until it has loaded.
	shown  bucket.Position
	loads  int
	// isExact is as if a client's sync always waited.
	isExact bool
}

func (c *cluster) follow(store objectstore.Store) *tail {
	return &tail{Follower: bucket.New(store, "").Follow(c.config.Heartbeat), c: c}
}

// step polls as a replica does, and returns what falls short.
func (f *tail) step() error {
	ctx, err := f.c.t.Context(), bucket.ErrMustLoad
	if f.loader != nil {
		err = f.Poll(ctx, f.isExact, func(records []wal.Record) error {
			for _, record := range records {
				f.c.must(f.loader.Apply(record))
				f.check()
			}
			return nil
		})
	}
	if errors.Is(err, bucket.ErrMustLoad) {
		loader := new(tree.Loader)
		if f.loader, err = nil, f.Load(ctx, loader); err == nil {
			f.loader, f.loads = loader, f.loads+1
			f.check()
		}
	}
	if err != nil && !errors.Is(err, bucket.ErrIncomplete) {
		f.c.t.Errorf("at %s: %v", f.Zxid, err)
	}
	return err
}

func (f *tail) check() {
	f.c.mu.Lock()
	defer f.c.mu.Unlock()
	got := f.loader.Tree
	i, found := slices.BinarySearchFunc(f.c.history, got.Zxid(), func(s state, zxid int64) int { return int(s.zxid - zxid) })
	if got.Zxid() != int64(f.Timeline.Base) && (!found || f.c.history[i].digest != got.Digest()) {
		f.c.t.Errorf("the state at %#x is none that was committed", got.Zxid())
	}
	if found && i+1 < len(f.c.history) && f.c.history[i+1].timeline.ID == f.Timeline.ID && f.c.history[i+1].made.Before(f.AsOf.Truncate(time.Millisecond)) {
		f.c.t.Errorf("%#x is said to be complete as of %v, and lacks a write of %v", got.Zxid(), f.AsOf, f.c.history[i+1].made)
	}
	if f.Timeline.Timeline < f.shown.Timeline.Timeline || got.Zxid() < int64(f.shown.Zxid) {
		f.c.t.Errorf("went back from %s to %#x", f.shown.Zxid, got.Zxid())
	}
	f.shown = bucket.Position{Timeline: f.Timeline, Zxid: bucket.Zxid(got.Zxid())}
}

func (f *tail) wantAt(zxid int64) {
	f.c.t.Helper()
	if f.loader == nil || f.loader.Tree.Zxid() != zxid || int64(f.Zxid) != zxid {
		f.c.t.Fatalf("the follower is at %s, not at %#x", f.Zxid, zxid)
	}
}

func (s *memoryStore) snapshot() (objects map[string][]byte) {
	s.locked(func() { objects = maps.Clone(s.objects) })
	return objects
}

// copyLate carries some of what differs over to a copy, so that each write or deletion is late by its own time, or is never seen.
func copyLate(r seeded.Random, from, to *memoryStore, oneIn int, deletes bool) {
	source := from.snapshot()
	to.locked(func() {
		for _, key := range slices.Sorted(maps.Keys(source)) {
			if held, has := to.objects[key]; (!has || !bytes.Equal(held, source[key])) && r.OneIn(oneIn) {
				to.objects[key] = source[key]
			}
		}
		for _, key := range slices.Sorted(maps.Keys(to.objects)) {
			if _, has := source[key]; !has && deletes && r.OneIn(oneIn) {
				delete(to.objects, key)
			}
		}
	})
}

func TestFollowersShowOnlyCommittedStatesThroughMergesPurgesForksAndLateCopies(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { followUnderChanges(t, seed) })
		})
	}
}

func followUnderChanges(t *testing.T, seed uint64) {
	r := seeded.New(seed, 0)
	c := newCluster(t, purge.BucketPolicy{Window: 12 * time.Hour})
	copied, deletes, lateness := &memoryStore{objects: map[string][]byte{}}, r.OneIn(2), r.Between(2, 12)
	eager, sleepy, remote := c.follow(c.store), c.follow(c.store), c.follow(copied)

	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	repeat := func(stream uint64, longestPause time.Duration, do func(seeded.Random)) {
		running.Go(func() {
			for r := seeded.New(seed, stream); ctx.Err() == nil; time.Sleep(r.UpTo(longestPause)) {
				do(r)
			}
		})
	}
	repeat(1, c.config.Interval, func(seeded.Random) { _ = eager.step() })
	repeat(2, 3*day, func(seeded.Random) { _ = sleepy.step() })
	repeat(3, 2*c.config.Interval, func(seeded.Random) { _ = remote.step() })
	repeat(4, c.config.Interval, func(r seeded.Random) { copyLate(r, c.store, copied, lateness, deletes) })

	forks := 0
	for range 5 {
		_, stop := c.ship()
		c.write(r.Between(1, 150))
		stop()
		if time.Sleep(c.config.Interval); r.OneIn(3) {
			c.mu.Lock()
			c.begin(c.timeline.Next())
			c.mu.Unlock()
			forks++
		}
	}
	cancel()
	running.Wait()
	copyLate(r, c.store, copied, 1, deletes)
	for _, f := range []*tail{eager, sleepy, remote} {
		for range 4 {
			_ = f.step()
			time.Sleep(c.config.Heartbeat)
		}
		f.wantAt(c.tree.Zxid())
	}
	if eager.loads > 1+forks {
		t.Errorf("a follower that kept up loaded %d times, for %d forks", eager.loads, forks)
	}
}

func TestFollowerPassesOnNothingOfADamagedSegment(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		c.ship()
		f, before := c.follow(c.store), c.tree.Zxid()
		c.must(f.step())
		c.write(2)
		key := c.store.keys("1/logs/")[0]
		good := c.store.snapshot()[key]
		bad := slices.Clone(good)
		bad[8]++ // Only the hash shows it, once every record has been read.
		c.store.locked(func() { c.store.objects[key] = bad })
		if err := f.step(); err == nil || !strings.Contains(err.Error(), key) {
			t.Fatalf("got %v, want the name of the damaged segment", err)
		}
		f.wantAt(before)
		c.store.locked(func() { c.store.objects[key] = good })
		c.must(f.step())
		f.wantAt(c.tree.Zxid())
	})
}

// lateUpload leaves a segment in the store that its writer uploaded after it was replaced, and returns the store as it was just before.
func (c *cluster) lateUpload() (before map[string][]byte, key string) {
	_, stop := c.ship()
	c.write(2)
	before = c.store.snapshot()
	c.write(1)
	stop()
	keys := c.store.keys("1/logs/")
	key = keys[len(keys)-1]
	late := c.store.snapshot()[key]
	c.store.locked(func() { c.store.objects = maps.Clone(before) })
	_, stop = c.ship()
	c.write(1)
	stop()
	c.store.locked(func() { c.store.objects[key] = late })
	return before, key
}

func TestFollowerTakesNothingThatIsUploadedAfterANotice(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		before, late := c.lateUpload()
		store := &memoryStore{objects: before}
		f := c.follow(store)
		c.must(f.step())
		settled := int64(f.Zxid)
		for key, data := range c.store.snapshot() {
			if key == late || strings.HasPrefix(key, "owners/") && len(data) == 0 {
				store.objects[key] = data
			}
		}
		for _, f := range []*tail{f, c.follow(store)} {
			if _ = f.step(); int64(f.Zxid) > settled {
				t.Errorf("a follower went on to %s, past %#x", f.Zxid, settled)
			}
		}
		store.objects = c.store.snapshot()
		c.must(f.step())
		if f.wantAt(c.tree.Zxid()); f.loads != 1 || f.Branch != "" {
			t.Errorf("it has loaded %d times, and is on branch %q", f.loads, f.Branch)
		}
	})
}

func TestFollowerOfACopyStartsAfreshIfAnUploadProvesVoid(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		before, late := c.lateUpload()
		store := &memoryStore{objects: before}
		store.objects[late] = c.store.snapshot()[late]
		f := c.follow(store)
		c.must(f.step())
		f.wantAt(c.tree.Zxid() - 1)
		store.objects = c.store.snapshot()
		c.must(f.step())
		if f.wantAt(c.tree.Zxid()); f.loads != 2 || f.Branch == "" {
			t.Errorf("it has loaded %d times, and is on branch %q", f.loads, f.Branch)
		}
	})
}

func TestFollowerFindsASegmentThatOverlapsItsLast(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(_ *testing.T, c *cluster) {
		c.config.Heartbeat = 100 * day
		c.ship()
		c.write(120)
		whole := c.store.keys("1/logs/")[0]
		store := &memoryStore{objects: c.store.snapshot()}
		store.remove(c.store.keys("1/logs/")...)
		// A snapshot that has come before its segment puts the follower in the middle of that.
		c.snapshotInto(store, c.history[10], strings.SplitN(whole, "-", 3)[2])
		f := c.follow(store)
		c.must(f.step())
		f.wantAt(c.history[10].zxid)
		store.objects[whole] = c.store.snapshot()[whole]
		c.must(f.step())
		f.wantAt(c.history[99].zxid)
	})
}

// snapshotInto stores the tree as it was at a state, under a key that ends with suffix.
func (c *cluster) snapshotInto(store *memoryStore, at state, suffix string) string {
	var loader tree.Loader
	c.must(c.restore(at, &loader, &loader))
	scratch := &memoryStore{objects: map[string][]byte{}}
	c.must(bucket.New(scratch, c.t.TempDir()).Create(c.t.Context(), c.timeline, bucket.SnapshotOf(loader.Tree.Freeze(), true), bucket.ForkOptions{}))
	base := scratch.keys("1/snapshots/")[0]
	key := strings.TrimSuffix(base, ".zst") + "-" + suffix
	store.objects[key] = scratch.objects[base]
	return key
}

func TestDamagedSnapshotPastAGapIsLoadedOnlyOnce(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		c.ship()
		c.write(3)
		store, logs := &memoryStore{objects: c.store.snapshot()}, c.store.keys("1/logs/")
		store.remove(logs[1:]...)
		f := c.follow(store)
		c.must(f.step())
		store.objects[logs[2]] = c.store.snapshot()[logs[2]]
		key := c.snapshotInto(store, c.history[2], strings.SplitN(logs[0], "-", 3)[2])
		store.flip(key, -1)
		wait := func() {
			for range 10 {
				_ = f.step()
				time.Sleep(c.config.Heartbeat)
			}
		}
		if wait(); f.loads != 2 {
			t.Errorf("it has loaded %d times", f.loads)
		}
		c.snapshotInto(store, c.history[1], strings.SplitN(logs[0], "-", 3)[2])
		store.remove(key)
		wait()
		f.wantAt(c.tree.Zxid())
	})
}

func TestFollowerKeepsItsTreeWhileTheOwnerHealsAnEmptiedBucket(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		c.ship()
		c.write(3)
		f := c.follow(c.store)
		c.must(f.step())
		c.store.remove(c.store.keys("")...)
		for range 30 {
			_ = f.step()
			time.Sleep(c.config.Heartbeat)
		}
		c.write(1)
		c.must(f.step())
		if f.wantAt(c.tree.Zxid()); f.loads != 1 || f.Branch != "" {
			t.Errorf("it has loaded %d times, and is on branch %q", f.loads, f.Branch)
		}
	})
}

func TestFollowerMixesNoHistoriesWhenAnOldDiskTakesAnEmptiedBucket(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		_, stop := c.ship()
		c.write(3)
		f := c.follow(c.store)
		c.must(f.step())
		stop()

		var old tree.Loader
		c.must(c.restore(c.history[0], &old, &old))
		c.store.remove(c.store.keys("")...)
		c.tree, c.history, c.leapTo = old.Tree, c.history[:1], 1<<32
		c.loseLogs()
		c.ship()
		c.write(2)
		time.Sleep(c.config.Heartbeat)
		f.isExact = true
		c.must(f.step())
		if f.wantAt(c.tree.Zxid()); f.loads != 2 || f.Branch == "" {
			t.Errorf("it has loaded %d times, and is on branch %q", f.loads, f.Branch)
		}
	})
}

func TestFollowerOfACopyKeepsItsOwnerAndSaysSoWhileThatClaimIsMissing(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(t *testing.T, c *cluster) {
		_, stop := c.ship()
		c.write(1)
		stop()
		earlier := c.store.snapshot()
		c.ship()
		c.write(1)
		store := &memoryStore{objects: c.store.snapshot()}
		f := c.follow(store)
		c.must(f.step())
		store.remove(store.keys("owners/")...)
		for key, data := range earlier {
			if strings.HasPrefix(key, "owners/") {
				store.objects[key] = data
			}
		}
		f.isExact = true
		if err := f.step(); err == nil || !strings.Contains(err.Error(), "owners/") {
			t.Errorf("got %v, want the name of the claim", err)
		}
		c.write(1)
		store.objects = c.store.snapshot()
		c.must(f.step())
		if f.wantAt(c.tree.Zxid()); f.loads != 1 {
			t.Errorf("it has loaded %d times", f.loads)
		}
	})
}

func TestExactPollFindsAnOwnerWhoseNoticeIsNotThere(t *testing.T) {
	onCluster(t, purge.BucketPolicy{}, func(_ *testing.T, c *cluster) {
		_, stop := c.ship()
		c.write(1)
		stop()
		store := &memoryStore{objects: c.store.snapshot()}
		f := c.follow(store)
		c.must(f.step())
		c.ship()
		c.write(1)
		store.objects, f.isExact = c.store.snapshot(), true
		maps.DeleteFunc(store.objects, func(_ string, data []byte) bool { return len(data) == 0 })
		c.must(f.step())
		f.wantAt(c.tree.Zxid())
	})
}
