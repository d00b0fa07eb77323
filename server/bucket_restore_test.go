package server_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

func TestNoBucketErrorIsTakenForAnEmptyAnswer(t *testing.T) {
	t.Parallel()
	for _, call := range [][2]string{
		{"list", "owners/"}, {"get", "owners/"}, {"get", "retired"},
		{"list", "1/"}, {"get", "snapshots"}, {"get", "logs"}, {"list", "2/"},
	} {
		t.Run(call[0]+" "+call[1], func(t *testing.T) {
			t.Parallel()
			b, want := newSealedBucket(t)
			unchanged, m := b.freeze(), b.machine(nil)
			m.link.inject(onBucketCall(call[0], call[1], func(bucketCall) error { return objectstore.ErrDenied }))
			m.refuses(objectstore.ErrDenied)

			m.link.inject(onBucketCall(call[0], call[1], bucketDown))
			finish, _ := m.startWaiting(errBucketDown.Error())
			unchanged()
			m.link.inject(nil)
			finish()
			m.serves(want)
		})
	}
}

func TestRestoreThatFallsShortNamesThePointItCanReach(t *testing.T) {
	t.Parallel()
	const fifth = "1/logs/0000000000000004-0000000000000005"
	for name, c := range map[string]struct {
		harm  func(testBucket)
		cause string
	}{
		"gap":          {func(b testBucket) { b.remove(b.keyOf(fifth)) }, ""},
		"lost tail":    {func(b testBucket) { b.remove(b.keys("1/logs/")[3:]...) }, ""},
		"cut":          {func(b testBucket) { b.write(b.keyOf(fifth), b.read(b.keyOf(fifth))[:400]) }, fifth},
		"changed":      {func(b testBucket) { b.edit(b.keyOf(fifth), `"firstTime":"2`, `"firstTime":"1`) }, "checksum does not match"},
		"wrong object": {func(b testBucket) { b.write(b.keyOf(fifth), b.read(b.keys("1/logs/")[0])) }, "another object's"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, _ := newSealedBucket(t)
			c.harm(b)
			unchanged, m := b.freeze(), b.machine(nil)
			m.refuses(bucket.ErrDamaged, "goes up to 0x7, but a restore can reach only 0x4", c.cause,
				"'paddock restore --config FILE --to-zxid 0x4'")
			unchanged()
			if files := m.files("snapshot.*"); len(files) > 0 {
				t.Errorf("a failed restore left %q", files)
			}

			b.check(restore.Job{
				From: b.open(), Target: bucket.Target{Zxid: 4}, To: restore.InPlace{Config: &config.Config{}},
				Dialogue: restore.Dialogue{Yes: true, Out: io.Discard, Prompt: io.Discard, Log: slog.Default()},
			}.Run(t.Context()))
			s := m.start().dial()
			if got := s.tree(); len(got) != 3 || got["/old-1"].Data == nil {
				t.Errorf("after accepting the loss: %v; want the root and two znodes", got)
			}
		})
	}
}

func TestRestoreRefusesABucketWithLostOrDamagedRecords(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		harm func(testBucket)
		want error
		text string
	}{
		"no snapshot":   {func(b testBucket) { b.remove(b.keys("2/snapshots/")...) }, bucket.ErrDamaged, "no good snapshot"},
		"no records":    {func(b testBucket) { b.remove(b.keys("timelines/")...) }, bucket.ErrNotEmpty, "1/heartbeat.json"},
		"newest record": {func(b testBucket) { b.remove("timelines/2.json") }, bucket.ErrDamaged, "but not timelines/2.json"},
		"empty record":  {func(b testBucket) { b.write("timelines/2.json", "") }, bucket.ErrDamaged, "timelines/2.json"},
		"bad heartbeat": {func(b testBucket) { b.write("2/heartbeat.json", "{") }, bucket.ErrDamaged, "delete it"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newSampleBucket(t)
			b.remove(bucket.RetiredKey)
			c.harm(b)
			unchanged := b.freeze()
			b.machine(nil).refuses(c.want, c.text)
			unchanged()
		})
	}
}

// newOverlappingBucket holds a log both whole and in segments.
func newOverlappingBucket(t *testing.T) (b testBucket, whole string, segments []string, tree map[string]client.Node) {
	b, m, whole, tree := newUnmergedMachine(t)
	segments = b.keys("1/logs/")
	m.link.inject(onBucketCall("delete", "1/logs/", func(bucketCall) error { return nil }))
	m.start().link.awaitCall("delete 1/logs/")
	m.stop()
	b.remove(b.keys("1/snapshots/")[1])
	return b, b.keyOf(whole), segments, tree
}

func TestRestoreWorksRoundDamageThatAnOverlapCovers(t *testing.T) {
	t.Parallel()
	b, whole, _, want := newOverlappingBucket(t)
	b.edit(whole, `"firstTime":"2`, `"firstTime":"1`) // Seen only once its records are applied.
	b.restores(want)
}

func TestRestoreListsAgainWhenAnObjectVanishes(t *testing.T) {
	t.Parallel()
	b, whole, segments, want := newOverlappingBucket(t)
	aside := filepath.Join(t.TempDir(), "whole")
	b.check(os.Rename(filepath.Join(b.dir, whole), aside))

	m := b.machine(nil)
	var merged atomic.Bool
	m.link.inject(onBucketCall("get", segments[2], func(c bucketCall) error {
		if !merged.Swap(true) {
			if err := errors.Join(os.Rename(aside, filepath.Join(b.dir, whole)), m.link.Store.Delete(c, segments...)); err != nil {
				t.Error(err)
			}
		}
		return c.do()
	}))
	m.start().serves(want)
	if len(m.link.called("get "+whole)) == 0 {
		t.Error("the restore never read the merged log")
	}
}

// spoilLog changes a byte of the record that holds text.
func (m *shippingMachine) spoilLog(text string) (path string) {
	m.t.Helper()
	for _, path := range m.files("log.*") {
		log, err := os.ReadFile(path)
		if at := bytes.Index(log, []byte(text)); err == nil && at >= 0 {
			file, err := os.OpenFile(path, os.O_WRONLY, 0)
			if err != nil {
				m.t.Fatal(err)
			}
			defer file.Close()
			if _, err := file.WriteAt([]byte{^log[at]}, int64(at)); err != nil {
				m.t.Fatal(err)
			}
			return path
		}
	}
	m.t.Fatalf("no log holds %q", text)
	return ""
}

// newHalfShippedMachine is stopped, with "shipped" znodes in its bucket and
// "local" ones on its disk alone.
func newHalfShippedMachine(t *testing.T) (testBucket, *shippingMachine, session, map[string]client.Node) {
	b := newTestBucket(t)
	m := b.machine(nil).start()
	s := m.dial()
	m.fill("shipped", 5)
	m.awaitShipped()
	m.link.inject(bucketDown)
	tree := m.fill("local", 5)
	m.crash()
	return b, m, s, tree
}

func TestDamagedDiskIsRepairedFromTheBucketWithNothingLost(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(*shippingMachine, testBucket){
		"record":           func(m *shippingMachine, _ testBucket) { m.spoilLog("data of shipped-2.") },
		"snapshot":         func(m *shippingMachine, b testBucket) { b.check(os.Truncate(m.files("snapshot.*")[0], 50)) },
		"all but the logs": func(m *shippingMachine, _ testBucket) { m.versionDir().remove("snapshot.*", "paddock.json") },
		"lost snapshot":    func(m *shippingMachine, b testBucket) { b.check(os.Remove(m.files("snapshot.*")[0])) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, m, s, want := newHalfShippedMachine(t)
			harm(m, b)
			m.link.inject(bucketDown)
			finish, _ := m.startWaiting(errBucketDown.Error())
			m.link.inject(nil)
			finish()
			m.awaitLog("repaired the local data")
			if diff := cmp.Diff(want, m.dialWith(s.Resume()).tree()); diff != "" {
				t.Errorf("tree (-before +after):\n%s", diff)
			}
			m.stop()
			if got := b.status().Timeline.Timeline; got != 1 {
				t.Errorf("a repair forked timeline %d", got)
			}
			m.withoutBucket().start().serves(want)
			b.restores(want)
		})
	}
}

func TestGapInTheLogsIsFilledFromTheBucket(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(versionDir){
		"no snapshot and no first log": func(d versionDir) { d.remove("snapshot.*", d.logs()[0].Name) },
		"emptied middle log":           func(d versionDir) { d.cut(d.logs()[1].Name, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			m := newTestBucket(t).machine(settings{"snapshot.trust.empty": "true"})
			var want map[string]client.Node
			for _, log := range []string{"first", "middle", "last"} {
				want = m.start().fill(log, 2)
				m.stop()
			}
			harm(m.versionDir())
			m.start().serves(want)
			m.awaitLog("repaired the local data")
		})
	}
}

func TestDamageThatTheBucketCannotRepairIsRefusedByFileAndOffset(t *testing.T) {
	t.Parallel()
	t.Run("unshipped record", func(t *testing.T) {
		t.Parallel()
		b, m, _, _ := newHalfShippedMachine(t)
		path, unchanged := m.spoilLog("data of local-2."), b.freeze()
		m.refuses(storage.ErrDamaged, path, "at byte", "cannot repair it")
		unchanged()
	})
	t.Run("another cluster's bucket, and no identity on the disk", func(t *testing.T) {
		t.Parallel()
		_, m, _, _ := newHalfShippedMachine(t)
		foreign, _ := newSealedBucket(t)
		m.versionDir().remove("snapshot.*", "paddock.json")
		m.shipTo(foreign).refuses(storage.ErrDamaged, "has no snapshot", "not known to hold this disk's timeline")
	})
	t.Run("another cluster's bucket", func(t *testing.T) {
		t.Parallel()
		_, m, _, _ := newHalfShippedMachine(t)
		foreign, _ := newSealedBucket(t)
		path := m.spoilLog("data of shipped-2.")
		m.shipTo(foreign).refuses(storage.ErrDamaged, path, "not known to hold this disk's timeline")
	})
}

func TestRecordDamagedUnderARunningServerIsNotShipped(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(nil).start()
	m.stop()
	m.link.inject(bucketDown)
	want := m.start().fill("a", 5)
	m.spoilLog("data of a-2.")
	m.link.inject(nil)
	m.awaitShipped()
	m.awaitMetric("zk_bucket_gaps", "1")
	m.stop()
	b.restores(want)
}

func newSampleBucket(t *testing.T) testBucket { return newSampleOf(t, "bucket-v1") }

func (b testBucket) sampleTree() map[string]client.Node { return sampleTreeOf(b.t, "bucket-v1") }

func newSampleOf(t *testing.T, format string) testBucket {
	b := newTestBucket(t)
	b.check(os.CopyFS(b.dir, os.DirFS(filepath.Join("testdata/formats", format, "objects"))))
	return b
}

func sampleTreeOf(t *testing.T, format string) (tree map[string]client.Node) {
	text, err := os.ReadFile(filepath.Join("testdata/formats", format, "expected.json"))
	if err := errors.Join(err, json.Unmarshal(text, &tree)); err != nil {
		t.Fatal(err)
	}
	return tree
}

func TestBucketOfFormatOneRestoresWhole(t *testing.T) {
	t.Parallel()
	b := newSampleBucket(t)
	if s := b.status(); !s.Retired || !s.Complete || !s.Heartbeat.Sealed || s.Timeline.Timeline != 2 || s.Timeline.Origin != bucket.Recovered {
		t.Errorf("status %+v", s)
	}
	b.remove(bucket.RetiredKey)
	m := b.machine(settings{"extendedTypesEnabled": "true"}).start()
	m.serves(b.sampleTree())
	if strings.Contains(m.log.String(), "level=WARN") {
		t.Error("the restore warned")
	}
}

// The sample has two timelines, slots, a merged segment, fences, and a replaced writer's late segment.
func TestBucketOfFormatTwoRestoresWholeWithItsSessions(t *testing.T) {
	t.Parallel()
	b := newSampleOf(t, "bucket-v2")
	timelines, err := b.open().Timelines(t.Context())
	b.check(err)
	for _, timeline := range timelines {
		if v, err := b.open().Verify(t.Context(), timeline, time.Hour); err != nil || !v.IsSound() {
			t.Errorf("got %+v, %v", v, err)
		}
	}
	if tip, err := b.open().Tip(t.Context(), timelines[0]); err != nil || len(timelines) != 2 || tip != timelines[1].ForkedAt {
		t.Errorf("the first of %+v ends at %s (%v)", timelines, tip, err)
	}
	want := sampleTreeOf(t, "bucket-v2")
	if want["/lock"].Stat.EphemeralOwner == 0 {
		t.Fatal("the sample has no ephemeral")
	}
	b.restores(want)
}

func TestBucketOfALaterFormatIsRefusedByName(t *testing.T) {
	t.Parallel()
	for _, part := range []string{"timelines/", "2/heartbeat", "2/snapshots/", "2/logs/", "retired"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			b := newSampleBucket(t)
			keys := slices.DeleteFunc(b.keys(""), func(key string) bool { return !strings.HasPrefix(key, part) })
			key := keys[len(keys)-1]
			b.edit(key, `"version":1`, `"version":3`)
			if key != bucket.RetiredKey {
				b.remove(bucket.RetiredKey)
			}
			b.machine(nil).refuses(bucket.ErrTooNew, key, "format version 3")
		})
	}
}

func TestPlainZstdTurnsABucketIntoADataDir(t *testing.T) {
	t.Parallel()
	b := newSampleBucket(t)
	m := b.machine(settings{"extendedTypesEnabled": "true"}).withoutBucket()
	disk := testBucket{m.config.DataDir, t}
	for _, key := range append(b.keys("2/snapshots/"), b.keys("2/logs/")...) {
		var zxid int64
		_, err := fmt.Sscanf(filepath.Base(key), "%16x", &zxid)
		b.check(err)
		name := fmt.Sprintf("log.%x", zxid+1)
		if strings.Contains(key, "snapshots") {
			name = fmt.Sprintf("snapshot.%x", zxid)
		}
		disk.write("version-2/"+name, b.unzstd(key))
	}
	m.start().serves(b.sampleTree())
}
