package server_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// outOfReach keeps a live server's addresses out of its heartbeats, as if no newcomer had a route to it.
func (m *shippingMachine) outOfReach() *shippingMachine {
	m.link.hidesAddresses.Store(true)
	return m
}

// hang holds a call until its caller gives up.
func hang(c bucketCall) error {
	<-c.Done()
	return c.Err()
}

// hangOnce holds the first call that it meets.
func hangOnce() bucketFault {
	var hasHung atomic.Bool
	return func(c bucketCall) error {
		if !hasHung.Swap(true) {
			return hang(c)
		}
		return c.do()
	}
}

// newCopiedMachine returns a server that ships, and a copy of its disk that has all that the bucket has.
func newCopiedMachine(t *testing.T, extra settings) (b testBucket, original, twin *shippingMachine) {
	b = newTestBucket(t)
	original = b.machine(extra).start()
	original.fill("shared", 2)
	original.awaitShipped()
	return b, original, original.copyOfDisk(b, extra)
}

// moveOutOfReach is outOfReach for a server that runs already.
func (m *shippingMachine) moveOutOfReach() {
	m.t.Helper()
	m.outOfReach().link.awaitCalls("put owners/", 2)
}

func TestCopyOfADiskWaitsBesideTheOriginal(t *testing.T) {
	t.Parallel()
	b, original, twin := newCopiedMachine(t, nil)
	_, abandon := twin.startWaiting("still serves")
	want := original.fillSegments("real", 12)
	abandon()
	original.crash()
	b.restores(want)
}

func TestCopyThatCannotReachTheOriginalShipsNothing(t *testing.T) {
	t.Parallel()
	b, original, twin := newCopiedMachine(t, settings{"bucket.heartbeat": "200ms"})
	original.moveOutOfReach()
	_, abandon := twin.startWaiting("still writing")
	abandon()
	twin.link.cutOff() // A good disk serves through an outage.
	twin.start().fill("copy", 24)
	twin.link.inject(nil)
	twin.awaitMetric("zk_bucket_state", "alarm") // Though the original has written nothing.
	want := original.fillSegments("real", 12)
	original.stop()
	wantBucketError(t, twin.Close(), bucket.ErrAlarm, "this disk is a copy")
	twin.start().awaitMetric("zk_bucket_state", "alarm")
	wantBucketError(t, twin.Close(), bucket.ErrAlarm)
	b.restores(want)
}

func TestNothingThatAReplacedWriterUploadsIsRestored(t *testing.T) {
	t.Parallel()
	b, original, twin := newCopiedMachine(t, nil)
	// Its upload is on its way when it loses the bucket, and lands after the copy has taken over.
	sent, land := make(chan struct{}, 8), make(chan struct{})
	original.moveOutOfReach()
	original.link.inject(func(c bucketCall) error {
		if c.verb != "put" || !strings.Contains(c.key, "/logs/") {
			return errBucketDown
		}
		sent <- struct{}{}
		<-land
		return c.do()
	})
	original.fill("late", 12)
	<-sent
	twin.start().awaitMetric("zk_bucket_state", "shipping")
	before := len(b.keys("1/logs/"))
	original.link.inject(nil)
	close(land)
	<-original.Done()
	wantBucketError(t, original.Close(), bucket.ErrSuperseded, "another server has claimed")
	if after := len(b.keys("1/logs/")); after <= before {
		t.Fatal("the late upload did not land")
	}
	if tip := b.status().Tip.Zxid; tip != twin.zxid() {
		t.Errorf("the tip is %s, and the owner is at %s", tip, twin.zxid())
	}
	want := twin.fill("successor", 1)
	twin.stop()
	b.restores(want)
	b.remove(b.keys("owners/")...) // The timeline's record knows the ends too.
	b.restores(want)
}

func TestReplacedWriterLearnsItAtItsNextWrite(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	old := b.machine(settings{"bucket.heartbeat": "1h"}).start()
	s := old.dial()
	old.awaitShipped()
	b.operatorRestores()
	s.send(create("/late", ""))
	old.awaitSuperseded()
}

func TestHungHeartbeatLetsNoEmptyServerTakeOver(t *testing.T) {
	t.Parallel()
	b, slow := newTestBucket(t), settings{"bucket.heartbeat": "500ms"}
	live := b.machine(slow).outOfReach().start()
	live.awaitMetric("zk_bucket_state", "shipping")
	live.link.inject(onBucketCall("put", "owners/", hangOnce()))
	_, abandon := b.machine(slow).startWaiting("another server is still writing")
	live.link.awaitCalls("put owners/", 7) // For longer than a watch lasts.
	abandon()
	b.expectTimeline(1)
}

func TestMovingTipLetsNoEmptyServerTakeOver(t *testing.T) {
	t.Parallel()
	b, slow := newTestBucket(t), settings{"bucket.heartbeat": "200ms"}
	live := b.machine(slow).outOfReach().start()
	s := live.dial()
	live.awaitShipped()
	live.link.inject(onBucketCall("put", "owners/", hang))
	drill := b.machine(slow)
	_, abandon := drill.startWaiting("making sure")
	testkit.Await(t, "the drill to look for longer than a watch lasts", func() error {
		s.do(setData("/", "again"))
		if n := len(drill.link.called("list 1/")); n < 10 {
			return fmt.Errorf("it has looked %d times", n)
		}
		return nil
	})
	abandon()
	b.expectTimeline(1)
	live.link.inject(nil)
}

func TestDrainSendsAHungUploadAgain(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(settings{"bucket.shipInterval": "1h"}).start()
	m.awaitMetric("zk_bucket_state", "shipping")
	m.link.inject(onBucketCall("put", "/logs/", hangOnce()))
	want := m.fill("a", 3)
	m.stop()
	b.restores(want)
}

func TestSealIsNoEvidenceOnceItsServerHasStartedAgain(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	for name, extra := range map[string]settings{
		"plain":    {"clientPort": fmt.Sprint(testkit.ReservePort(t)), "clientPortAddress": "127.0.0.1", "4lw.commands.whitelist": "srvr"},
		"TLS only": securePort(ca, settings{"secureClientPort": fmt.Sprint(testkit.ReservePort(t))}),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			old := b.machine(extra).start()
			old.stop()
			old.link.inject(bucketDown)
			old.start()
			if !b.status().Heartbeat.Sealed {
				t.Fatal("the seal has gone")
			}
			_, abandon := b.machine(nil).startWaiting("still serves")
			abandon()
			b.expectTimeline(1)
		})
	}
}

func TestCutOffFormerLeaderCannotSealForItsSuccessor(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, settings{"bucket.heartbeat": "1h"}).shipTo(bucket).start()
	old, rest := all.roles()
	all.awaitShipper(old)
	// The seal is on its way when the others go on, and lands after they have claimed the bucket.
	sent, land, stopped := make(chan struct{}, 8), make(chan struct{}), make(chan error)
	rest.stop()
	old.link.inject(onBucketCall("put", "owners/", func(c bucketCall) error {
		sent <- struct{}{}
		<-land
		return c.do()
	}))
	go func() { stopped <- old.Close() }()
	<-sent
	bucket.editHeartbeat(`"intervalMs":\d+`, `"intervalMs":1`)
	leader, _ := rest.start().roles()
	rest.awaitShipper(leader)
	close(land)
	bucket.check(<-stopped)
	if beat := bucket.status().Heartbeat; beat.Sealed || beat.Server.Addresses[0] != leader.Addr() {
		t.Errorf("got %+v, want the new leader's, unsealed", beat)
	}
}

func TestOldCopyOfADiskCatchesUpBeforeItServes(t *testing.T) {
	t.Parallel()
	_, original, twin := newCopiedMachine(t, nil)
	want, last := original.fill("later", 3), original.zxid()
	original.stop()
	twin.start().serves(want)
	if z := twin.dial().do(create("/next", "")).Zxid; z <= int64(last) {
		t.Errorf("zxid %#x is used again", z)
	}
	if len(twin.files("superseded-*/log.*")) == 0 {
		t.Error("the old copy was not kept")
	}
}

func TestStartWaitsForASlowBucketsAnswer(t *testing.T) {
	t.Parallel()
	_, original, twin := newCopiedMachine(t, settings{"bucket.heartbeat": "1m"})
	want := original.fill("later", 1)
	original.stop()
	var asked atomic.Int32
	twin.link.inject(func(c bucketCall) error {
		if asked.Add(1) <= 2 { // The third try comes after three seconds.
			return hang(c)
		}
		return c.do()
	})
	twin.start().serves(want)
}

func TestEnsembleOnOldCopiesOfItsDisksCatchesUpBeforeItServes(t *testing.T) {
	t.Parallel()
	all, bucket, _ := newStoppedEnsemble(t)
	copies := all.copyDisks(bucket)
	leader, followers := all.start().roles()
	want := leader.fill("later", 2)
	leader.awaitShipped()
	append(followers, leader).stop()
	for i, p := range all {
		p.config.DataDir = copies[i]
	}
	all.start().serve(want)
	bucket.expectTimeline(2)
}

func TestWipedMemberMixesNoHistoryFromTheBucketWithItsLeaders(t *testing.T) {
	t.Parallel()
	for tip, logs := range map[string]string{
		"a segment":                "loaded from the bucket",
		"a snapshot and a segment": "loaded from the bucket",
		"a snapshot":               "no segment holds its last transaction",
	} {
		t.Run("the tip is "+tip, func(t *testing.T) {
			t.Parallel()
			all, bucket, _ := newStoppedEnsemble(t)
			copies := all.copyDisks(bucket)
			leader, followers := all.start().roles()
			leader.fill("shipped", 2)
			leader.awaitShipped()
			if tip != "a segment" {
				bucket.remove(bucket.keys("1/snapshots/")...)
				bucket.awaitRestorable(leader.shippingMachine)
			}
			for _, p := range all {
				p.link.divert()
			}
			append(followers, leader).stop()
			if tip == "a snapshot" {
				bucket.remove(bucket.keys("1/logs/")...)
			}
			bucket.editHeartbeat(`"intervalMs":\d+`, `"intervalMs":3600000`) // So that it stays recent.
			for i, p := range all.shipTo(bucket) {
				p.config.DataDir = copies[i]
				p.link.cutOff()
			}
			leader, followers = all.start().roles()
			want := leader.fill("other", 5)
			followers[:1].stop()
			followers[:1].wipe().shipTo(bucket).launch()
			followers[0].awaitLog(logs)
			all.awaitServing()
			followers[0].serves(want)
			for _, p := range all {
				_ = p.Close() // None can ship.
			}
		})
	}
}

func TestCopyOfAnEnsembleShipsNothingBesideTheOriginal(t *testing.T) {
	t.Parallel()
	live, bucket, _ := newStoppedEnsemble(t)
	leader, followers := live.start().roles()
	live.awaitShipper(leader)
	live.agree()
	drill := newEnsemble(t, 3, 0, nil).shipTo(bucket)
	for i, dir := range live.copyDisks(bucket) {
		drill[i].config.DataDir = dir
	}
	// Each election gives the copy a later epoch than the original's.
	for range 2 {
		copyLeader, others := drill.start().roles()
		copyLeader.awaitMetric("zk_bucket_state", "alarm")
		copyLeader.fill(fmt.Sprint("copy", copyLeader.zxid()), 2)
		_ = copyLeader.Close() // It reports the alarm.
		next, _ := others.roles()
		next.awaitMetric("zk_bucket_state", "alarm")
		for _, p := range others {
			_ = p.Close()
		}
	}
	want := leader.fill("real", 2)
	append(followers, leader).stop()
	bucket.holds(want)
}

func (b testBucket) restoreInPlace(ctx context.Context, cfg *config.Config) error {
	return restore.Job{
		From: b.open(), To: restore.InPlace{Config: cfg}, Dialogue: restore.Dialogue{Yes: true, Out: io.Discard, Prompt: io.Discard, Log: slog.Default()},
	}.Run(ctx)
}

func TestNoWriteIsAcknowledgedAfterARestoreHasReturned(t *testing.T) {
	t.Parallel()
	for _, durability := range []string{"async", "sync"} {
		t.Run(durability, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			m := b.machine(settings{"bucket.shipInterval": "300ms", "bucket.heartbeat": "500ms", "bucket.durability": durability}).start()
			s := m.dial()
			m.awaitShipped()
			var hasReturned atomic.Bool
			late := make(chan bool)
			go func() { late <- writesAfter(s.Conn, &hasReturned) }()
			b.check(b.restoreInPlace(t.Context(), new(config.Config)))
			if hasReturned.Store(true); <-late {
				t.Error("the old server acknowledged a write that was sent after the restore had returned")
			}
		})
	}
}

// writesAfter writes until its connection ends, and reports whether a write that it sent after an event succeeded.
func writesAfter(conn *client.Conn, event *atomic.Bool) bool {
	for {
		isAfter := event.Load()
		if reply, err := conn.Do(setData("/", "again")); err != nil || isAfter && reply.Code == proto.OK {
			return err == nil
		}
	}
}

func TestRestoreNamesAServerThatGoesOnWithoutTheBucket(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(nil).start()
	m.awaitMetric("zk_bucket_state", "shipping")
	m.link.cutOff()
	wantBucketError(t, b.restoreInPlace(t.Context(), new(config.Config)), bucket.ErrStillServing, "timeline 2 is made", m.Addr())
	wantBucketError(t, b.restoreInPlace(t.Context(), new(config.Config)), bucket.ErrStillServing, "timeline 3 is made", m.Addr())
}

func TestCopyOfADiskRepeatsNoZxidThatTheOriginalDidNotShip(t *testing.T) {
	t.Parallel()
	_, original, twin := newCopiedMachine(t, nil)
	original.link.cutOff()
	lost := original.dial().do(create("/lost", "")).Zxid
	original.crash()
	if next := twin.start().dial().do(create("/next", "")).Zxid; next <= lost {
		t.Errorf("got zxid %#x, after %#x", next, lost)
	}
}
