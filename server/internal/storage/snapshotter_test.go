package storage

import (
	"log/slog"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/snapshot"
)

var quiet = slog.New(slog.DiscardHandler)

func emptySnapshotter(dir *Dir) *snapshotter {
	return newSnapshotter(dir, nil, &tree.Loader{Tree: tree.New()})
}

func TestSnapshotFallsDueAtRandomInTheUpperHalfOfALimit(t *testing.T) {
	for name, storage := range map[string]config.Storage{
		"count": {SnapCount: 10},
		"size":  {SnapCount: 1000, SnapSizeLimit: 9_999},
	} {
		seen := map[int]bool{}
		for range 1000 { // The odds of missing a value are below 1 in 10^90.
			s, records := emptySnapshotter(&Dir{cfg: &config.Config{Storage: storage}}), 1
			for !s.logged(1, 1000) {
				records++
			}
			seen[records] = true
		}
		delete(seen, 5) // By size, exactly half is possible.
		if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, []int{6, 7, 8, 9, 10}) {
			t.Errorf("by %s, snapshots fell due after %v records, want each of 6 to 10", name, got)
		}
	}
}

func TestWithNoSnapCountGivenASnapshotWaitsForALogInProportionToTheTree(t *testing.T) {
	const mib = 1 << 20
	s := emptySnapshotter(&Dir{cfg: &config.Config{Storage: config.Storage{SnapCount: 10, SnapCountUndecided: true}}})
	for treeMiB, most := range map[int64]int{0: 64, 100: 64, 1000: 500} {
		s.reset(tree.Size{Bytes: treeMiB * mib})
		logged := 1
		for !s.logged(1000, mib) || !s.wants(tree.Size{Bytes: treeMiB * mib}) {
			logged++
		}
		if logged < most/2 || logged > most {
			t.Errorf("with a tree of %d MiB, a snapshot fell due after %d MiB, want %d to %d", treeMiB, logged, most/2, most)
		}
	}
}

func TestWithNoSnapCountGivenALongLogBringsASnapshotOfASmallTree(t *testing.T) {
	const mib = 1 << 20
	for treeMiB, want := range map[int64][2]int{1: {96, 192}, 150: {2400, 2400}} {
		s, logged := emptySnapshotter(&Dir{cfg: &config.Config{Storage: config.Storage{SnapCount: 100_000, SnapCountUndecided: true}}}), 1
		for !s.logged(1, mib) || !s.wants(tree.Size{Bytes: treeMiB * mib}) {
			logged++
		}
		if logged < want[0] || logged > want[1] {
			t.Errorf("with a tree of %d MiB, a snapshot fell due after %d MiB, want %v", treeMiB, logged, want)
		}
	}
}

func TestPurgeRepeatsAtItsInterval(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const interval = 2 * time.Hour
		root := t.TempDir()
		cfg := &config.Config{Storage: config.Storage{
			DataDir: root, LogDir: root, CreateDirs: true, SnapCount: 2, RetainCount: 3, PurgeInterval: interval,
		}}
		dir, err := Open(cfg, vfs.OS, new(metrics.Registry), quiet)
		if err != nil {
			t.Fatal(err)
		}
		defer dir.Close()
		s := emptySnapshotter(dir)
		go s.run(t.Context())
		expectAfter := func(wait time.Duration, want int) {
			t.Helper()
			time.Sleep(wait)
			synctest.Wait()
			if files, err := snapshot.List(dir.Snapshots); err != nil || len(files) != want {
				t.Fatalf("got %v (%v), want %d snapshots", files, err, want)
			}
		}

		var last int64
		for _, want := range []int{5, 8} {
			for range 5 {
				last++
				s.begin(tree.NewBuilder(nil).Finish(last).Freeze())
				synctest.Wait()
			}
			expectAfter(interval-time.Second, want)
			expectAfter(time.Second, 3)
		}
	})
}

func TestSnapshotFromBeforeAPauseIsNotWrittenAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		root := t.TempDir()
		cfg := &config.Config{Storage: config.Storage{DataDir: root, LogDir: root, CreateDirs: true, SnapCount: 2}}
		dir, err := Open(cfg, vfs.OS, new(metrics.Registry), quiet)
		if err != nil {
			t.Fatal(err)
		}
		defer dir.Close()
		expect := func(want int) {
			t.Helper()
			synctest.Wait()
			if files, err := snapshot.List(dir.Snapshots); err != nil || len(files) != want {
				t.Fatalf("got %v (%v), want %d snapshots", files, err, want)
			}
		}
		s := emptySnapshotter(dir)
		s.begin(tree.New().Freeze())
		resume := s.pause()
		if _, err := dir.SetAsideSuperseded(0); err != nil {
			t.Fatal(err)
		}
		resume()
		go s.run(t.Context())
		expect(0)
		if !s.logged(2, 0) {
			t.Fatal("no later snapshot falls due")
		}
		s.begin(tree.New().Freeze())
		expect(1)
	})
}
