package server_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/client"
)

func TestLeavingSyncIsStoredBeforeTheFirstAcknowledgement(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withSync(nil)).start()
	s := m.dial()
	m.stop()
	m.config.Settings["bucket.durability"] = "async"
	m.link.inject(bucketDown)
	finish, _ := m.startWaiting("must first record that bucket.durability is sync no more")
	m.link.inject(nil)
	if finish(); b.status().Heartbeat.Sync {
		t.Fatal("it serves, and the bucket still says sync")
	}
	m.awaitStampWithoutSync()
	m.stop()
	m.link.inject(bucketDown)
	m.start().fill("unshipped", 1) // As a good disk does under async.
	m.crash()
	b.machine(withSync(nil)).start().expectExpired(s.Resume())
}

func (m *shippingMachine) awaitStampWithoutSync() {
	m.t.Helper()
	s := m.dial()
	testkit.Await(m.t, "the tree to forget sync", func() error {
		if stamp := string(s.do(getData(bucketIdentityPath)).Data); strings.Contains(stamp, "sync") {
			return errors.New(stamp)
		}
		return nil
	})
}

func TestSyncGoesOnAndOffInARollingRestart(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, settings{"bucket.maxPutsPerSecond": "1000"}).shipTo(bucket).start()
	hello := all[0].dial().Resume()
	var want map[string]client.Node
	for _, durability := range []string{"sync", "async", "sync"} {
		for _, p := range all {
			p.stop()
			peers{p}.set("bucket.durability", durability).start()
			all.roles()
			want = p.fill(fmt.Sprint("at", p.zxid()), 2)
			p.dialWith(hello).do(syncRequest)
		}
		for _, p := range all {
			p.awaitMetric("zk_bucket_durability", durability)
		}
	}
	for _, p := range all {
		p.link.divert()
	}
	all.stop()
	all.wipe().shipTo(bucket).start().serve(want)
	all[0].dialWith(hello)
}

func TestSyncIsNotRecordedWhileAVoterCouldLeadWithoutIt(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, withSync(nil)).shipTo(bucket).start()
	leader, followers := all.roles()
	leader.awaitMetric("zk_bucket_durability", "sync")
	followers[0].stop()
	followers[:1].wipe().set("bucket.durability", "async")[0].withoutBucket().start()
	leader.awaitMetric("zk_bucket_durability", "async")
	leader.awaitLog("bucket.durability=sync is not in force")
	if bucket.status().Heartbeat.Sync {
		t.Error("the bucket says sync")
	}
}

func TestSyncNeedsABucketWithConditionalWrites(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(withSync(nil))
	m.link.showsProbes = true
	m.link.inject(onBucketCall("create", "", func(bucketCall) error { return errors.ErrUnsupported }))
	_, abandon := m.startWaiting("has no conditional writes, which bucket.durability=sync needs")
	abandon()
	if err := m.withoutBucket().tryStart(t.Context()); err == nil || !strings.Contains(err.Error(), "there is no bucket: set bucket.url") {
		t.Errorf("got %v", err)
	}
}

func TestDiskUnderSyncIsNotServedWithoutItsBucket(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(withSync(nil))
	m.start().stop()
	withBucket := m.config
	m.config.Bucket, m.config.Settings = nil, nil
	if err := m.tryStart(t.Context()); err == nil || !strings.Contains(err.Error(), "bucket.durability=async") {
		t.Fatalf("got %v, want the way to leave sync", err)
	}
	m.config = withBucket
	m.config.Settings["bucket.durability"] = "async"
	m.start().awaitMetric("zk_bucket_durability", "async")
	testkit.Await(t, "the tree to forget sync", func() error {
		if stamp := m.dial().do(getData(tree.IdentityPath)).Data; bucket.StampOf(stamp).Sync {
			return fmt.Errorf("it says %s", stamp)
		}
		return nil
	})
	m.stop()
	m.config.Bucket, m.config.Settings = nil, nil
	m.start()
}

func TestAlarmUnderSyncOutlastsARestartAndTheLossOfTheBucket(t *testing.T) {
	t.Parallel()
	b, original, twin := newCopiedMachine(t, withSync(settings{"bucket.heartbeat": "200ms"}))
	original.fill("real", 3)
	twin.link.cutOff()
	_, abandon := twin.startWaiting("")
	twin.link.inject(nil)
	awaitAlarms := func(count int) {
		testkit.Await(t, "an alarm", func() error {
			if strings.Count(twin.log.String(), "ALARM") < count {
				return errors.New("there is none")
			}
			return nil
		})
	}
	awaitAlarms(1)
	abandon()
	original.stop()
	b.remove(slices.Collect(maps.Keys(b.contents()))...)

	raised := strings.Count(twin.log.String(), "ALARM")
	finish, _ := twin.startWaiting("")
	awaitAlarms(raised + 1)
	if keys := b.keys("owners/"); len(keys) > 0 {
		t.Fatalf("the old copy has claimed the bucket: %q", keys)
	}
	b.check(b.open().Init(t.Context()))
	finish()
	twin.stop()
	twin.start().awaitMetric("zk_bucket_state", "shipping")
}

func TestForkUnderSyncReusesNoZxidOfACopyUnderAsync(t *testing.T) {
	t.Parallel()
	b, original, twin := newCopiedMachine(t, settings{"bucket.heartbeat": "100ms"})
	original.crash()
	twin.link.inject(onBucketCall("notice", "owners/", bucketDown)) // The bucket never hears of it.
	twin.start().fill("copy", 5)
	used := twin.zxid()
	twin.crash()
	original.config.Settings["bucket.durability"] = "sync"
	original.start().crash()
	if next := b.machine(withSync(nil)).start().dial().do(create("/next", "")).Zxid; next <= int64(used) {
		t.Errorf("got zxid %#x, after %s", next, used)
	}
}

func TestDurabilityIsUnknownUntilTheBucketHasAnswered(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(nil)
	m.start().stop()
	m.link.cutOff()
	if got := m.start().field("mntr", "zk_bucket_durability"); got != "unknown" {
		t.Errorf("it is %s", got)
	}
	m.link.inject(nil)
	m.awaitMetric("zk_bucket_durability", "async")
}
