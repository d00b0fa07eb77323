//go:build interop

package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// writersOfEachVersion makes standalone servers, by the version of the bucket that they write.
var writersOfEachVersion = map[string]func(testing.TB, rig.Settings) *rig.Server{
	"version 1": rig.NewLastRelease, "version 2": rig.NewPaddock,
}

func TestBucketStaysInVersion1UntilEveryMemberIsUpgraded(t *testing.T) {
	t.Parallel()
	e := newEnsemble(t, rig.LastRelease, 3)
	bucket := newSharedBucket(t, e.Members...)
	load := startWorkload(t, e)
	load.writes.Stop()
	load.writes.Limit(2000) // Each check replays the bucket.
	load.writes.Start(e.Addrs()...)
	wantVersion1 := func() {
		t.Helper()
		load.awaitProgress()
		bucket.awaitCommitted(e)
		bucket.wantVersion1(e)
	}

	leader := e.AwaitLeader()
	follower, last := e.Except(leader)[0], e.Except(leader)[1]
	load.restart(follower, rig.Paddock)
	wantVersion1()
	load.restart(leader, rig.Paddock)
	wantVersion1()

	mustStop(t, last.Server) // Whoever leads now is new, and remembers that the last is not.
	wantVersion1()
	for _, m := range e.Except(last) { // Now neither has heard of it.
		mustStop(t, m.Server)
	}
	e.Start(e.Except(last)...)
	wantVersion1()
	e.Start(last)
	wantVersion1()

	load.restart(last, rig.Paddock)
	bucket.awaitVersion2()
	load.wantCarriesOn()
	load.finish()
	awaitOnlyShipper(t, e, e.AwaitLeader())
	bucket.awaitCommitted(e)
	mustRun(t, bucket.spare, "bucket", "verify")
	bucket.wantRefusedByLastRelease()
	bucket.wantCopyOf(load, 0)
}

func TestEnsembleReturnsFromTheLastReleasesBucketAlone(t *testing.T) {
	t.Parallel()
	t.Run("three members", func(t *testing.T) { wantUpgradeFromBucketAlone(t, 3, "async") })
	t.Run("as the chart's one pod", func(t *testing.T) { wantUpgradeFromBucketAlone(t, 1, "sync") })
}

func wantUpgradeFromBucketAlone(t *testing.T, members int, durability string) {
	e := rig.NewEnsemble(t, rig.LastRelease, members, treeSettings(rig.Settings{"standaloneEnabled": "false"}))
	bucket := newSharedBucket(t, e.Members...)
	leader := e.Start(e.Members...)
	writeVariety(t, connectZk(t, leader.Addr), "/app")
	want := readTree(t, leader.Server)
	bucket.awaitCommitted(e)
	for _, m := range e.Members {
		m.Wipe()
		m.Kind, m.Settings["myid"], m.Settings["bucket.durability"] = rig.Paddock, fmt.Sprint(m.ID), durability
	}
	leader = e.Start(e.Members...)
	bucket.awaitVersion2()
	leader.AwaitMetric("zk_bucket_durability", durability)
	wantTree(t, leader.Server, want.withoutEphemerals(int64(bucket.awaitCommitted(e).Timeline.Base)))
	mustRun(t, bucket.spare, "bucket", "verify")
	bucket.wantRefusedByLastRelease()
}

func TestStandaloneServerGoesOnFromTheLastRelease(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ stopsCleanly, keepsDisk bool }{
		"its disk, after a stop": {true, true}, "its disk, after a crash": {false, true},
		"its bucket, after a stop": {true, false}, "its bucket, after a crash": {false, false},
	} {
		t.Run(name, func(t *testing.T) {
			bucket := newSharedBucket(t)
			old, server := rig.NewLastRelease(t, treeSettings(nil)), rig.NewPaddock(t, treeSettings(nil))
			bucket.store.Attach(bucket.name, old)
			bucket.store.Attach(bucket.name, server)
			writeVariety(t, connectZk(t, old.Start().Addr), "/app")
			want := readTree(t, old)
			if c.keepsDisk {
				server.Settings["dataDir"] = old.DataDir()
			} else if !c.stopsCleanly {
				awaitShipped(t, old)
			}
			if c.stopsCleanly {
				mustStop(t, old)
			}
			old.Kill()

			server.Start()
			bucket.awaitVersion2()
			awaitShipped(t, server)
			status := bucketStatus(t, server)
			if len(status.Restorable) != 1 || (status.Timeline.Timeline == 1) != c.keepsDisk {
				t.Errorf("the bucket has %+v", status)
			}
			if !c.keepsDisk {
				want = want.withoutEphemerals(int64(status.Timeline.Base))
			}
			wantTree(t, server, want)
			mustStop(t, server)
			mustRun(t, server, "bucket", "verify")
			bucket.wantRefusedByLastRelease()
		})
	}
}

func TestNothingIsShippedInVersion2BeforeTheLastReleaseWouldRefuseIt(t *testing.T) {
	t.Parallel()
	bucket := newSharedBucket(t)
	old, server := rig.NewLastRelease(t, treeSettings(nil)), bucket.spare
	bucket.store.Attach(bucket.name, old)
	create(t, old.Start().Dial(), "/old", proto.Persistent)
	mustStop(t, old)

	var isMended atomic.Bool
	var refusals atomic.Int64
	server.Settings["dataDir"] = old.DataDir()
	server.Settings["bucket.endpoint"] = frontOf(t, bucket.store.Endpoint, func(w http.ResponseWriter, r *http.Request) bool {
		if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, "/timelines/") || isMended.Load() {
			return false
		}
		refusals.Add(1)
		failWith(http.StatusForbidden, "AccessDenied")(w, r, nil, nil)
		return true
	})
	segments := bucket.keys("logs")
	create(t, server.Start().Dial(), "/new", proto.Persistent)
	enough := refusals.Load() + 3
	server.Await("more attempts at the record", func() error {
		if short := enough - refusals.Load(); short > 0 {
			return fmt.Errorf("%d are yet to come", short)
		}
		return nil
	})
	if now := bucket.keys("logs"); len(now) != len(segments) {
		t.Errorf("the last release would restore without some of %q", now)
	}
	isMended.Store(true)
	awaitShipped(t, server)
	bucket.wantRefusedByLastRelease()
}

// wantVersion1 gives the shipper a few heartbeats in which to claim the bucket. It then has
// the last release restore it, with a write that e has just committed.
func (b *sharedBucket) wantVersion1(e *rig.Ensemble) {
	b.t.Helper()
	marker := fmt.Sprint("/marker-", time.Now().UnixNano())
	conn := e.AwaitLeader().Dial()
	create(b.t, conn, marker, proto.Persistent)
	large := proto.Request{Op: proto.OpSetData, Path: marker, Data: make([]byte, 600<<10), Version: proto.AnyVersion}
	if _, err := conn.DoAll(slices.Repeat([]proto.Request{large}, 6)); err != nil { // A segment then has several frames.
		b.t.Fatal(err)
	}
	beats := map[time.Time]bool{b.awaitCommitted(e).Heartbeat.Written: true}
	testkit.Await(b.t, "three more heartbeats", func() error {
		if beats[bucketStatus(b.t, b.spare).Heartbeat.Written] = true; len(beats) <= 3 {
			return fmt.Errorf("there were %d", len(beats)-1)
		}
		return nil
	})
	if claims, version := append(b.keys("owners"), b.keys("1/index")...), b.version(); len(claims) > 0 || version != 1 {
		b.t.Fatalf("the bucket is in version %d, and has %q", version, claims)
	}

	restored := rig.NewLastRelease(b.t, treeSettings(nil))
	for _, args := range [][]string{{"bucket", "verify"}, {"restore", "--yes", "--into", restored.DataDir()}} {
		if output, err := b.spare.LastReleaseCommand(args...); err != nil {
			b.t.Fatalf("the last release's %q: %v\n%s", args, err, output)
		}
	}
	mustDo(b.t, restored.Start().Dial(), proto.Request{Op: proto.OpExists, Path: marker})
	restored.Kill()
}

// version returns that of the newest timeline's record, which is what the last release goes by.
func (b *sharedBucket) version() int {
	b.t.Helper()
	records := b.keys("timelines")
	var record struct{ Version int }
	if err := json.Unmarshal(b.read(records[len(records)-1]), &record); err != nil {
		b.t.Fatal(err)
	}
	return record.Version
}

func (b *sharedBucket) awaitVersion2() {
	b.t.Helper()
	testkit.Await(b.t, "version 2", func() error {
		if claims, version := b.keys("owners"), b.version(); len(claims) == 0 || version != 2 {
			return fmt.Errorf("the bucket is in version %d, and has %q", version, claims)
		}
		return nil
	})
}

// wantRefusedByLastRelease matters because that release cannot see the objects that name a writer.
func (b *sharedBucket) wantRefusedByLastRelease() {
	b.t.Helper()
	const refusal = ".json was written by a later Paddock (format version 2)"
	old := rig.NewLastRelease(b.t, treeSettings(nil))
	b.store.Attach(b.name, old)
	for _, args := range [][]string{{"bucket", "status"}, {"bucket", "purge"}, {"restore", "--yes"}, {"restore", "--yes", "--into", old.DataDir()}} {
		if output, err := old.LastReleaseCommand(args...); err == nil || !strings.Contains(output, refusal) {
			b.t.Errorf("the last release's %q gave %v:\n%s", args, err, output)
		}
	}
	old.Launch()
	old.AwaitOutput(refusal)
	old.Kill()
	if restored := old.Files("snapshot.*"); len(restored) > 0 {
		b.t.Errorf("the last release restored %q", restored)
	}
}
