package server_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/snapshot"
)

// writeThroughSnapshots writes until count more snapshots have been finished.
func (m *machine) writeThroughSnapshots(s session, count int) {
	m.t.Helper()
	finished := func() int { return strings.Count(m.log.String(), `msg="wrote a snapshot"`) }
	for range count { // A wait of its own for each, since a long wait polls slowly.
		before := finished()
		testkit.Await(m.t, "a snapshot", func() error {
			if finished() == before {
				s.do(setData("/", fmt.Sprint(before)))
				return fmt.Errorf("there are still %d", before)
			}
			return nil
		})
	}
}

func TestLogGrowsByPreAllocSizeAndIsTruncatedWhenItEnds(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"preAllocSize": "16"}).start()
	s, d := m.dial(), m.versionDir()
	for i, wantKiB := range []int{16, 32, 32, 48} {
		s.do(create(fmt.Sprint("/n", i), strings.Repeat("x", 10_000)))
		if got := len(d.read("log.1")); got != wantKiB<<10 {
			t.Errorf("after %d creates the log has %d bytes, want %d KiB", i+1, got, wantKiB)
		}
	}
	m.stop()
	if got, want := len(d.read("log.1")), d.bounds("log.1")[5]; got != want {
		t.Errorf("the ended log has %d bytes, want %d", got, want)
	}
}

func TestLogRollsAtTheFirstRecordPastItsSizeLimit(t *testing.T) {
	t.Parallel()
	const limit = 4 << 10
	m := newMachine(t, settings{"txnLogSizeLimitInKb": "4"}).start()
	s, d := m.dial(), m.versionDir()
	s.createNumbered("/n", 18, 1000)
	logs := d.logs()
	if len(logs) != 5 {
		t.Fatalf("got the logs %v, want 5", logs)
	}
	for _, log := range logs[:4] {
		bounds := d.bounds(log.Name)
		if n := len(bounds); bounds[n-2] > limit || bounds[n-1] <= limit || len(d.read(log.Name)) != bounds[n-1] {
			t.Errorf("%s has %d bytes, with records at %v", log.Name, len(d.read(log.Name)), bounds)
		}
	}
	want := s.tree()
	m.stop()
	m.startsWithTree(want)
	if got := d.snapshots(); len(got) != 1 {
		t.Errorf("got %v: neither a roll nor a start should write a snapshot", got)
	}
}

func TestSnapshotComesBetweenHalfOfALimitAndAllOfIt(t *testing.T) {
	t.Parallel()
	// The session is zxid 1, and each create logs a little over 1,000 bytes.
	for key, limit := range map[string]string{"snapCount": "20", "snapSizeLimitInKb": "20"} {
		t.Run(key, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, settings{key: limit}).start()
			s, d := m.dial(), m.versionDir()
			s.createNumbered("/n", 21, 1000)
			m.awaitLog(`msg="wrote a snapshot"`)
			at := d.snapshots()[1].Zxid
			if at < 11 || at > 20 {
				t.Errorf("the snapshot is of zxid %d, want 11 to 20", at)
			}
			if got := d.logs()[1].FirstZxid; got != at+1 {
				t.Errorf("the second log starts at %d, want %d", got, at+1)
			}
		})
	}
}

func TestWritesGoOnWhileTheOneSnapshotIsHeldUp(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"snapCount": "2"})
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	m.beforeFileSync(func(name string) error {
		if name == "partial.snapshot.2" {
			<-held
		}
		return nil
	})
	s, d := m.start().dial(), m.versionDir()
	s.do(create("/before", ""))
	want := s.tree()
	s.createNumbered("/during", 30, 10)
	testkit.Await(t, "one snapshot under way", func() error {
		if got := d.names("*snapshot.*"); !slices.Equal(got, []string{"partial.snapshot.2", "snapshot.0"}) {
			return fmt.Errorf("got %v", got)
		}
		return nil
	})
	release()
	m.awaitLog(`msg="wrote a snapshot"`)
	m.writeThroughSnapshots(s, 1)

	alone := newMachine(t, nil)
	alone.versionDir().write("snapshot.2", d.read("snapshot.2"))
	alone.startsWithTree(want)
}

func TestFailedSnapshotCostsNothing(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"snapCount": "2"})
	var full atomic.Bool
	m.beforeFileSync(func(name string) error {
		if full.Load() && strings.Contains(name, "snapshot") {
			return syscall.ENOSPC
		}
		return nil
	})
	m.start()
	full.Store(true)
	s := m.dial()
	s.do(create("/a", ""))
	m.awaitLog("cannot write a snapshot")
	if got := m.versionDir().names("*snapshot.*"); !slices.Equal(got, []string{"snapshot.0"}) {
		t.Errorf("got %v, want only the first snapshot", got)
	}
	full.Store(false)
	m.writeThroughSnapshots(s, 1)
	want := s.tree()
	m.stop()
	m.startsWithTree(want)
}

func TestSnapshotsAreCompressedAsSetAndReadUnderAnySetting(t *testing.T) {
	t.Parallel()
	for method, magic := range map[snapshot.Compression]string{"": "ZKSN", "gz": "\x1f\x8b", "snappy": "\x82SNAPPY"} {
		t.Run(string(method), func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, settings{"snapCount": "2", "snapshot.compression.method": string(method)}).start()
			s, d := m.dial(), m.versionDir()
			s.createNumbered("/n", 1, 200_000)
			m.awaitLog(`msg="wrote a snapshot"`)
			want := s.tree()
			m.stop()
			name := strings.TrimSuffix("snapshot.2."+string(method), ".")
			if !bytes.HasPrefix(d.read(name), []byte(magic)) {
				t.Errorf("%s does not start with %q", name, magic)
			}
			d.remove("log.*")
			delete(m.config.Settings, "snapshot.compression.method")
			m.startsWithTree(want)
		})
	}
}

func TestPurgeAtStartFollowsItsSettings(t *testing.T) {
	t.Parallel()
	const all = 0
	for name, c := range map[string]struct {
		settings settings
		kept     int
	}{
		"default":     {settings{"autopurge.purgeInterval": "1"}, 3},
		"more":        {settings{"autopurge.purgeInterval": "1", "autopurge.snapRetainCount": "5"}, 5},
		"too few":     {settings{"autopurge.purgeInterval": "1", "autopurge.snapRetainCount": "1"}, 3},
		"interval 0":  {settings{"autopurge.purgeInterval": "0"}, all},
		"no interval": {settings{}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newMachine(t, settings{"snapCount": "2", "autopurge.purgeInterval": "0"}).start()
			s, d := m.dial(), m.versionDir()
			m.writeThroughSnapshots(s, 6)
			tree := s.tree()
			m.stop()
			want := d.snapshots()
			if c.kept != all {
				want = want[len(want)-c.kept:]
			}

			m.config.Settings = c.settings
			m.start().stop()
			if got := d.snapshots(); !slices.Equal(got, want) {
				t.Fatalf("got the snapshots %v, want %v", got, want)
			}
			if logs := d.logs(); logs[1].FirstZxid <= want[0].Zxid {
				t.Errorf("kept %s, which %s does not need", logs[0].Name, want[0].Name)
			}
			for _, newer := range want[1:] {
				d.remove(newer.Name)
			}
			m.startsWithTree(tree)
		})
	}
}

// purgeTestBucket takes no uploads while it is down.
type purgeTestBucket struct {
	objectstore.Store
	down atomic.Bool
}

func (b *purgeTestBucket) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	if b.down.Load() {
		return syscall.ECONNREFUSED
	}
	return b.Store.Put(ctx, key, body, size)
}

// snapshotsWithBucket starts a server and has it write six snapshots.
func snapshotsWithBucket(t *testing.T, extra settings, down bool) (*machine, *purgeTestBucket) {
	m, bucket := newMachine(t, extra), &purgeTestBucket{Store: dirstore.Open(t.TempDir())}
	m.config.Settings["snapCount"], m.config.Settings["bucket.shipInterval"] = "2", "10ms"
	m.config.Settings["bucket.heartbeat"] = "50ms"
	m.config.Bucket = bucket
	m.start()
	bucket.down.Store(down)
	t.Cleanup(func() { bucket.down.Store(false) })
	m.writeThroughSnapshots(m.dial(), 6)
	return m, bucket
}

func (d versionDir) awaitPurge() {
	d.t.Helper()
	testkit.Await(d.t, "a purge", func() error {
		if snapshots, logs := d.snapshots(), d.logs(); len(snapshots) != 3 || len(logs) > 4 {
			return fmt.Errorf("got %v and %v", snapshots, logs)
		}
		return nil
	})
}

func TestPurgeFollowsEachSnapshotByDefault(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"snapCount": "2"}).start()
	m.writeThroughSnapshots(m.dial(), 6)
	m.versionDir().awaitPurge()
}

func TestPurgeFollowsEachSnapshotWithABucketAndNoInterval(t *testing.T) {
	t.Parallel()
	m, _ := snapshotsWithBucket(t, nil, false)
	m.versionDir().awaitPurge()
	for _, hours := range []string{"0", "1"} {
		m, _ := snapshotsWithBucket(t, settings{"autopurge.purgeInterval": hours}, false)
		m.stop()
		if got := m.versionDir().snapshots(); len(got) < 7 {
			t.Errorf("with an interval of %s hours, only %v are left", hours, got)
		}
	}
}

func TestPurgeSparesUnshippedLogsUntilTheBucketIsBack(t *testing.T) {
	t.Parallel()
	m, bucket := snapshotsWithBucket(t, nil, true)
	d := m.versionDir()
	// Zxid 1 is the bucket's own first snapshot, so the history starts in log.2.
	if snapshots, logs := d.snapshots(), d.logs(); snapshots[0].Zxid == 1 || logs[0].Name != "log.2" {
		t.Fatalf("got %v and %v, want old snapshots purged and every log kept", snapshots, logs)
	}
	bucket.down.Store(false)
	d.awaitPurge()
}

func TestPurgeGivesUpUnshippedLogsPastMaxBacklog(t *testing.T) {
	t.Parallel()
	m, _ := snapshotsWithBucket(t, settings{"bucket.maxBacklog": "1"}, true)
	m.versionDir().awaitPurge()
	m.awaitLog("deleted logs that the bucket may lack")
}
