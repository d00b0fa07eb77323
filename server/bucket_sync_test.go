package server_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/wal"
)

func withSync(extra settings) settings {
	all := settings{"bucket.durability": "sync", "bucket.maxPutsPerSecond": "1000"}
	maps.Copy(all, extra)
	return all
}

// holdSlots keeps every write from the bucket until release.
func (l *bucketLink) holdSlots() (held <-chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	announce := sync.OnceFunc(func() { close(reached) })
	l.inject(onBucketCall("create", "/slots/", func(c bucketCall) error {
		announce()
		select {
		case <-released:
			return c.do()
		case <-c.Done():
			return c.Err()
		}
	}))
	return reached, func() { close(released) }
}

func TestNothingShowsAWriteBeforeTheBucketHasIt(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testBucket) (shipper, other *shippingMachine){
		"standalone": func(b testBucket) (shipper, other *shippingMachine) {
			m := b.machine(withSync(nil)).start()
			return m, m
		},
		"follower": func(b testBucket) (shipper, other *shippingMachine) {
			leader, followers := newEnsemble(b.t, 3, 0, withSync(nil)).shipTo(b).start().roles()
			return leader.shippingMachine, followers[0].shippingMachine
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			shipper, other := start(b)
			writer, watcher, syncer := other.dial(), other.dial(), other.dial()
			writer.do(create("/a", "old"))
			watcher.do(watchData("/a"))

			// A sync waits too, though nothing is in flight: only an upload shows who owns the bucket.
			held, release := shipper.link.holdSlots()
			syncer.send(syncRequest)
			<-held
			writer.send(setData("/a", "new"))
			for _, s := range []session{syncer, writer, watcher} {
				s.expectSilence()
			}
			watcher.expectData("/a", "old")
			release()
			syncer.next(proto.OK)
			if z := writer.next(proto.OK).Zxid; int64(b.status().Tip.Zxid) < z {
				t.Errorf("%#x was acknowledged before the bucket had it", z)
			}
			watcher.expectEvent(proto.NodeDataChanged, "/a")
		})
	}
}

func TestSessionsAndLocksSurviveTheLossOfEveryDisk(t *testing.T) {
	t.Parallel()
	// Only the owner's address being given up can make this quick.
	extra := withSync(settings{"bucket.heartbeat": "1h", "syncLimit": "10000"})
	for name, prepare := range map[string]func(testBucket) peers{
		"standalone": func(b testBucket) peers { return peers{{shippingMachine: b.machine(extra)}} },
		"ensemble":   func(b testBucket) peers { return newEnsemble(b.t, 3, 1, extra).shipTo(b) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			all := prepare(b).start()
			holder := all[0].dial()
			holder.do(createAs(proto.Ephemeral, "/lock"))
			for round := range 3 {
				want := all[0].fill(fmt.Sprint("round-", round), 40)
				hello := holder.Resume()
				for _, p := range all {
					p.link.divert()
				}
				all.stop()
				all.wipe().shipTo(b).start()
				holder = all[len(all)-1].dialWith(hello)
				all[0].serves(want)
				if z := holder.do(setData("/lock", "mine")).Zxid; z <= hello.LastZxidSeen {
					t.Errorf("zxid %#x is used again", z)
				}
				all[0].dial().do(syncRequest)
			}
			b.expectTimeline(4)
		})
	}
}

func TestOperatorsRestoreEndsSessionsUnderSyncToo(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withSync(nil)).start()
	s := m.dial()
	s.do(createAs(proto.Ephemeral, "/lock"))
	m.stop()
	b.check(b.restoreInPlace(t.Context(), new(config.Config)))
	m.start().expectExpired(s.Resume())
	m.dial().expect(proto.NoNode, getData("/lock"))
	m.awaitMetric("zk_bucket_durability", "sync")
}

func TestReplacedServerAcknowledgesNothingPastTheFence(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	old := b.machine(withSync(nil)).outOfReach().start()
	s := old.dial()
	want := old.fill("kept", 3)
	// It hears of no notice, so only the fence can stop it.
	old.link.inject(func(c bucketCall) error {
		if strings.HasPrefix(c.key, "owners/") {
			return hang(c)
		}
		return c.do()
	})
	successor := b.machine(withSync(nil)).start()
	s.send(create("/late", ""))
	old.link.awaitCall("get 1/slots/")
	s.expectSilence()
	old.link.inject(nil)
	s.expectHangUp()
	successor.serves(want)
	successor.dialWith(s.Resume()).expect(proto.NoNode, getData("/late"))
}

func TestServerThatLosesTheBucketStopsServingUntilItIsBack(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]bucketFault{"down": bucketDown, "hung": hang, "slots alone": onBucketCall("create", "/slots/", bucketDown)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			m := b.machine(withSync(settings{"tickTime": "100", "syncLimit": "10", "maxSessionTimeout": "60000", "bucket.drainTimeout": "100ms"})).start()
			s := m.dial()
			s.do(createAs(proto.Ephemeral, "/lock"))
			m.link.inject(fault)
			s.send(create("/unanswered", ""))
			s.expectHangUp()
			if answer := m.word("mntr"); name == "hung" && !strings.Contains(answer, "zk_waiting_for") {
				t.Errorf("no reason to wait in %q", answer)
			}
			testkit.Await(t, "a reason to wait", func() error {
				if answer := m.word("mntr"); !strings.Contains(answer, "zk_waiting_for\twrites wait for") {
					return errors.New(answer)
				}
				return nil
			})
			m.link.inject(nil)
			b.check(m.AwaitServing(t.Context()))
			m.dialWith(s.Resume()).do(setData("/lock", "mine"))
			want := m.dial().tree()
			m.awaitMetric("zk_bucket_gaps", "0")
			m.crash()
			b.restores(want)
		})
	}
}

func TestLeaderThatLosesTheBucketGivesWayToAnother(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, withSync(settings{"tickTime": "200", "syncLimit": "8", "initLimit": "10"})).shipTo(newTestBucket(t)).start()
	old, followers := all.roles()
	s := followers[0].dial()
	s.do(createAs(proto.Ephemeral, "/lock"))
	old.link.cutOff()
	s.send(setData("/lock", "mine"))
	old.awaitLog("no write has reached the bucket within syncLimit")
	if version := s.next(proto.OK).Stat.Version; version != 1 {
		t.Errorf("the one write has made version %d", version)
	}
	followers.roles()
}

func TestNewOwnerGivesInheritedSessionsTheLeaseBesidesTheirTimeout(t *testing.T) {
	t.Parallel()
	b, extra := newTestBucket(t), withSync(settings{"tickTime": "50", "syncLimit": "30", "maxSessionTimeout": "60000"})
	old := b.machine(extra).start()
	old.dialWith(proto.ConnectRequest{TimeoutMs: 1000}).do(createAs(proto.Ephemeral, "/lock"))
	old.crash()
	began := time.Now()
	s := b.machine(extra).start().dial()
	s.do(watchData("/lock"))
	s.expectEvent(proto.NodeDeleted, "/lock")
	if lived := time.Since(began); lived < 2500*time.Millisecond {
		t.Errorf("the session expired after %s", lived)
	}
}

func TestHungSlotIsSentAgainAndLostRepliesLoseNothing(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withSync(nil)).start()
	var tries sync.Map
	m.link.inject(onBucketCall("create", "/slots/", func(c bucketCall) error {
		if _, isAgain := tries.LoadOrStore(c.key, true); isAgain {
			return c.do()
		}
		switch c.key[len("1/slots/0000000000000000-000000000000000")] % 3 {
		case 0:
			return hang(c)
		case 1:
			return errors.Join(c.do(), hang(c))
		}
		return errors.Join(c.do(), errBucketDown)
	}))
	want := m.fill("a", 10)
	m.crash()
	b.restores(want)
}

func TestSlotsAreMergedAndStayRestorable(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withSync(settings{"snapCount": "100", "bucket.minSnapshotInterval": "1ms"})).start()
	want := m.fill("a", 300)
	testkit.Await(t, "a merge", func() error {
		if slots := b.keys("1/slots/"); len(slots) > 140 || len(b.keys("1/logs/")) == 0 {
			return fmt.Errorf("%d slots are left", len(slots))
		}
		return nil
	})
	m.crash()
	if v, err := b.open().Verify(t.Context(), b.status().Timeline, time.Hour); err != nil || !v.IsSound() {
		t.Errorf("got %+v, %v", v, err)
	}
	b.holds(want)
}

func TestWritesInFlightAreBoundedByBytesAndUploadsByTheirRate(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	m := b.machine(withSync(settings{"bucket.maxPutsPerSecond": "50"})).start()
	s, began := m.dial(), time.Now()
	held, release := m.link.holdSlots()
	// More than Apache's limit on requests in flight are all on their way at once.
	writes := slices.Repeat([]proto.Request{setData("/", "again")}, 3000)
	s.send(writes[0])
	<-held
	s.stream(writes[1:])
	m.awaitGauge("outstanding_requests", len(writes), len(writes))
	release()
	for range writes {
		s.next(proto.OK)
	}
	const burst, hedges = 4, 3
	if slots, allowed := len(b.keys("1/slots/")), burst+hedges+int(50*time.Since(began).Seconds()); slots < 3 || slots > allowed {
		t.Errorf("%d slots, want from 3 to %d", slots, allowed)
	}
}

func TestNewLeaderServesWithoutListingTheWholeHistory(t *testing.T) {
	t.Parallel()
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, withSync(nil)).shipTo(bucket).start()
	old, followers := all.roles()
	old.fill("before", 3)
	for _, p := range followers {
		p.link.inject(func(c bucketCall) error {
			if c.verb == "list" && c.key == "1/" {
				return hang(c)
			}
			return c.do()
		})
	}
	old.crash()
	leader, _ := followers.roles()
	followers.awaitServing()
	want := leader.fill("after", 3)
	for _, p := range followers {
		p.link.divert()
	}
	followers.stop()
	bucket.holds(want)
}

func TestObserverWithAnUnacknowledgedWriteEndsNoSession(t *testing.T) {
	for _, isRestarted := range []bool{false, true} {
		t.Run(fmt.Sprint("restarted=", isRestarted), func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			all := newEnsemble(t, 3, 1, withSync(settings{
				"tickTime": "200", "syncLimit": "8", "initLimit": "50", "maxSessionTimeout": "60000", "bucket.heartbeat": "100ms", "bucket.drainTimeout": "2s",
			})).shipTo(b).start()
			voters, observer := all[:3], all[3]
			s := observer.dial()
			s.do(createAs(proto.Ephemeral, "/lock"))
			hello := s.Resume()
			for _, p := range voters {
				p.link.cutOff()
			}
			syncs := func() int { return strings.Count(observer.log.String(), "synced with the leader") }
			before := syncs()
			s.send(create("/unanswered", ""))
			testkit.Await(t, "a leader that waits for the bucket to sync the observer", func() error {
				if syncs() == before {
					return errors.New("none has")
				}
				return nil
			})
			for _, p := range voters {
				_ = p.Close() // It cannot ship the rest.
			}
			s.expectSilence()
			s.Close() // The observer would hold it for a third of its timeout.
			disk := observer.versionDir()
			if !slices.ContainsFunc(disk.logs(), func(f wal.File) bool { return bytes.Contains(disk.read(f.Name), []byte("/unanswered")) }) {
				t.Fatal("the observer does not have the write")
			}
			if isRestarted {
				observer.stop()
				observer.start()
			}
			for _, p := range voters.wipe().shipTo(b) { // Their fork must not forestall whatever the observer would ship.
				p.link.inject(p.link.untilMended)
			}
			voters.launch()
			observer.awaitLog("this observer has nothing for the bucket")
			for _, p := range voters {
				p.link.inject(nil)
			}
			voters.awaitServing()[0].dialWith(hello).do(getData("/lock"))
		})
	}
}

func TestHungDeletionStopsNoHeartbeat(t *testing.T) {
	t.Parallel()
	m := newTestBucket(t).machine(withSync(nil))
	m.start().stop()
	m.link.inject(onBucketCall("delete", "owners/", hang))
	m.start().link.awaitCalls("delete owners/", 1)
	m.link.awaitCalls("put owners/", 3)
}
