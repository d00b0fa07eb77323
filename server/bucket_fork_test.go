package server_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/objectstore"
)

// fillEveryKind makes znodes of each kind that outlives its session.
func fillEveryKind(s session) {
	s.t.Helper()
	with := func(req proto.Request, op proto.Op, mode proto.CreateMode) proto.Request {
		req.Op, req.Mode, req.TTLMs = op, mode, 1<<40-1
		return req
	}
	s.do(create("/queue", ""))
	for range 3 {
		s.do(with(create("/queue/item-", "job"), proto.OpCreate, proto.PersistentSequential))
	}
	s.do(with(create("/container", ""), proto.OpCreateContainer, proto.Container))
	s.do(with(create("/container/ttl", "\x00\xff"), proto.OpCreateTTL, proto.TTL))
	s.do(proto.Request{Op: proto.OpMulti, Parts: []proto.Request{
		create("/guarded", "one"), setData("/guarded", "two"), {Op: proto.OpDelete, Path: "/queue/item-0000000001", Version: -1},
	}})
	s.do(proto.Request{Op: proto.OpSetACL, Path: "/guarded", Version: -1, ACL: []acl.Entry{
		acl.Anyone(acl.Read | acl.Admin), {Perms: acl.All, Scheme: "ip", ID: "10.0.0.0/8"},
	}})
}

func TestLostDiskComesBackFromTheBucketWithoutSessions(t *testing.T) {
	t.Parallel()
	b, withTTL := newTestBucket(t), settings{"extendedTypesEnabled": "true"}
	old := b.machine(withTTL).start()
	s := old.dial()
	fillEveryKind(s)
	lock := create("/locks/mine", "")
	lock.Mode = proto.Ephemeral
	s.do(create("/locks", ""))
	s.do(lock)
	want, last := s.tree(), old.zxid()
	old.awaitShipped()
	old.crash()
	tip := b.status().Tip

	m := b.machine(withTTL).start()
	m.awaitLog(fmt.Sprintf("zxid=%s time=%s", last, tip.Time.Format("2006-01-02T15:04:05.000")))
	base := m.zxid()
	if want := bucket.Zxid(1 << 16 << 32); base != want {
		t.Errorf("the fork starts at %s, want %s", base, want)
	}
	locks := want["/locks"]
	locks.Stat.NumChildren, locks.Stat.CVersion, locks.Stat.Pzxid = 0, 2, int64(base)
	want["/locks"] = locks
	delete(want, "/locks/mine")
	m.serves(want)
	next := create("/queue/item-", "")
	next.Mode = proto.PersistentSequential
	if got := m.dial().do(next).Path; got != "/queue/item-0000000003" {
		t.Errorf("the next in sequence is %s", got)
	}
	if got := b.status().Timeline; got.Timeline != 2 || got.Origin != bucket.Recovered || got.ForkedAt != last || got.Base != base {
		t.Errorf("timeline %+v", got)
	}

	// The new timeline needs nothing from the old, on the disk or in the bucket.
	want = m.dial().tree()
	m.stop()
	b.remove(append(b.keys("1/"), "timelines/1.json")...)
	m.start().serves(want)
	m.stop()
	b.restores(want)
	if got, want := b.status().Timeline.Base, 2*base; got != want {
		t.Errorf("the second fork starts at %s, want %s", got, want)
	}
}

func TestClientThatSawLostWritesIsToldItsSessionExpired(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	old := b.machine(nil).start()
	s := old.dial()
	s.do(create("/kept", ""))
	old.awaitShipped()
	old.link.cutOff()
	b.hideOwner()
	hello := s.Resume()
	hello.LastZxidSeen = s.do(create("/lost", "")).Zxid

	m := b.machine(nil).start()
	if _, err := client.Dial(t.Context(), m.Addr(), hello); !errors.Is(err, client.ErrSessionExpired) {
		t.Fatalf("resuming: %v, want an expired session", err)
	}
	s = m.dialWith(proto.ConnectRequest{TimeoutMs: 60_000, LastZxidSeen: hello.LastZxidSeen})
	s.do(getData("/kept"))
	if z := s.do(create("/lost", "")).Zxid; z <= hello.LastZxidSeen {
		t.Errorf("a new write has zxid %#x, and a lost one had %#x", z, hello.LastZxidSeen)
	}
}

func TestFirstBootWaitsForAListingAndThenForItsTimeline(t *testing.T) {
	t.Parallel()
	for _, call := range [][2]string{{"list", ""}, {"put", "snapshots"}, {"create", "owners"}} {
		t.Run(call[0], func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			m := b.machine(nil)
			m.link.inject(onBucketCall(call[0], call[1], bucketDown))
			finish, _ := m.startWaiting(errBucketDown.Error())
			if files := m.files("snapshot.*"); len(files) > 0 {
				t.Errorf("wrote %s without a timeline", files)
			}
			m.link.inject(nil)
			finish()
			if got := b.status().Timeline; got.Timeline != 1 || got.Origin != bucket.FirstBoot {
				t.Errorf("timeline %+v", got)
			}
			want := m.fill("a", 1)
			m.stop()
			b.restores(want)
		})
	}
}

func TestFirstBootWithoutAutocreateNeedsInit(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	unchanged := b.freeze()
	m := b.machine(settings{"db.autocreate": "false"})
	finish, _ := m.startWaiting("paddock bucket init")
	unchanged()
	b.check(b.open().Init(t.Context()))
	finish()
	want := m.fill("a", 1)
	m.stop()

	wantBucketError(t, b.open().Init(t.Context()), bucket.ErrNotEmpty)
	b.machine(settings{"db.autocreate": "false"}).start().serves(want)
}

func TestFirstBootRefusesABucketThatIsAbsentOrInUse(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	testBucket{filepath.Join(b.dir, "typo"), t}.machine(nil).refuses(objectstore.ErrNoBucket)
	b.write("prod/timelines/1.json", "{}")
	unchanged := b.freeze()
	b.machine(nil).refuses(bucket.ErrNotEmpty, "prod/timelines/1.json", "bucket.url")
	unchanged()
}

func TestEmptyDiskWaitsUnlessTakingOverIsSafe(t *testing.T) {
	t.Parallel()
	unseal := func(b testBucket) { b.editHeartbeat(`"sealed":true`, `"sealed":false`) }
	age := func(b testBucket) { b.editHeartbeat(`"time":"[^"]*"`, `"time":"2020-02-02T00:00:00Z"`) }
	for name, c := range map[string]struct {
		prepare  []func(testBucket)
		settings settings
		reason   string
		remedy   func(*shippingMachine, testBucket)
	}{
		"manual": {
			nil, settings{"bucket.recovery": "manual"}, "stopped cleanly.*-Dbucket.recovery=auto",
			func(m *shippingMachine, _ testBucket) { m.config.Settings["bucket.recovery"] = "auto" },
		},
		"stale": {
			[]func(testBucket){unseal, age}, nil, `writes after 2020-02-02T00:00:00.000Z \(0x7\) may be lost.*-Dbucket.maxLoss=`,
			func(m *shippingMachine, _ testBucket) {
				_, advice, _ := strings.Cut(m.log.String(), "-Dbucket.maxLoss=")
				m.config.Settings["bucket.maxLoss"], _, _ = strings.Cut(advice, `"`)
			},
		},
		"retired": {
			[]func(testBucket){age, func(b testBucket) { b.check(b.open().Retire(b.t.Context())) }}, nil, "is retired.*delete its retired.json",
			func(_ *shippingMachine, b testBucket) { b.remove("retired.json") }, // A seal never goes stale.
		},
		"an ensemble's": {
			[]func(testBucket){func(b testBucket) { b.editHeartbeat(`{`, `{"voters":[1,2,3],`) }}, nil, `servers \[1 2 3\]`,
			func(_ *shippingMachine, b testBucket) { b.operatorRestores() },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, want := newSealedBucket(t)
			for _, prepare := range c.prepare {
				prepare(b)
			}
			unchanged, m := b.freeze(), b.machine(c.settings)
			_, abandon := m.startWaiting(c.reason)
			abandon()
			unchanged()
			c.remedy(m, b)
			m.start().serves(want)
		})
	}
}

func TestForkWatchesAnUnsealedHeartbeatForFiveOfItsOwnBeats(t *testing.T) {
	t.Parallel()
	b, want := newSealedBucket(t)
	b.editHeartbeat(`"intervalMs":25,"sealed":true`, `"intervalMs":100,"sealed":false`)
	began := time.Now()
	m := b.machine(nil).start()
	if waited := time.Since(began); waited < 500*time.Millisecond {
		t.Errorf("forked after %s", waited)
	}
	m.serves(want)
}

func TestEmptyDiskDoesNotTakeOverFromALiveServer(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	live, drill := b.machine(nil).start(), b.machine(nil)
	finish, _ := drill.startWaiting("the server at " + live.Addr() + " still serves")
	want := live.fill("a", 3)
	live.stop()
	finish()
	drill.serves(want)
}

func TestForkNoticesAServerThatComesBackMeanwhile(t *testing.T) {
	t.Parallel()
	for _, during := range [][2]string{{"get", "snapshots"}, {"put", "2/snapshots"}, {"notice", ""}, {"create", "owners"}} {
		t.Run(during[0], func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			old, m := b.machine(nil).start(), b.machine(nil)
			old.stop()
			var want map[string]client.Node
			var once sync.Once
			m.link.inject(onBucketCall(during[0], during[1], func(c bucketCall) error {
				once.Do(func() { want = old.start().fillSegments("back", 1) })
				return c.do()
			}))
			_, abandon := m.startWaiting("still serves")
			abandon()
			b.expectTimeline(1)
			old.stop()
			b.restores(want)
		})
	}
}

func TestForkReadsBackAnAmbiguousCreate(t *testing.T) {
	t.Parallel()
	for name, reply := range map[string]error{"lost reply": errBucketDown, "retry that met itself": objectstore.ErrExists} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, want := newSealedBucket(t)
			m := b.machine(nil)
			m.link.inject(onBucketCall("create", "owners", func(c bucketCall) error { return errors.Join(c.do(), reply) }))
			m.start().serves(want)
			b.expectTimeline(2)
		})
	}
}

func TestOneOfTwoRacingServersTakesTheBucket(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*testing.T) testBucket{
		"first boot": newTestBucket,
		"fork": func(t *testing.T) testBucket {
			b, _ := newSealedBucket(t)
			return b
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := prepare(t)
			timelines := len(b.keys("timelines/"))
			winner, loser := b.machine(nil), b.machine(nil)
			var raced atomic.Bool
			loser.link.inject(func(c bucketCall) error {
				if c.verb == "create" && strings.HasPrefix(c.key, "owners/") && !raced.Swap(true) { // Its base is up, and only the record is left.
					if err := winner.tryStart(c); err != nil {
						t.Error(err)
					}
				}
				return c.do()
			})
			_, abandon := loser.startWaiting("still serves")
			abandon()
			if keys, files := b.keys("timelines/"), loser.files("snapshot.*"); len(keys) != timelines+1 || len(files) > 0 {
				t.Errorf("timelines %q, and the loser holds %q", keys, files)
			}
			want := winner.fill("won", 2)
			winner.stop()
			b.restores(want)
		})
	}
}

// supersede has a new server fork from cut-off old, and returns it.
func (b testBucket) supersede(old *shippingMachine) *shippingMachine {
	b.t.Helper()
	old.fill("shared", 2)
	old.awaitShipped()
	old.link.cutOff()
	b.hideOwner()
	old.fill("unshipped", 1)
	return b.machine(nil).start()
}

func (m *shippingMachine) awaitSuperseded() {
	m.t.Helper()
	select {
	case <-m.Done():
	case <-time.After(testkit.Patience):
		m.t.Fatal("the server is still running")
	}
	wantBucketError(m.t, m.Close(), bucket.ErrSuperseded, "has timeline 2, and this server is on 1")
}

func TestSupersededServerStopsAndStaysOut(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	old := b.machine(nil).start()
	successor := b.supersede(old)
	own := old.dial().tree()
	old.link.inject(nil)
	old.awaitSuperseded()
	want := successor.fill("new", 1)
	successor.stop()

	staysOut := func(reason string) {
		t.Helper()
		_, abandon := old.startWaiting(reason)
		abandon()
	}
	staysOut("another server has taken over") // Though that one has stopped.
	old.link.inject(bucketDown)
	staysOut(errBucketDown.Error())
	old.link.inject(nil)
	b.restores(want)
	b.remove(b.keys("")...)
	staysOut("set bucket.url to an empty prefix")
	old.shipTo(newTestBucket(t)).start().serves(own)
}

func TestCloseReportsATakeoverSinceTheLastBeat(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	old := b.machine(settings{"bucket.heartbeat": "1h"}).start()
	old.link.awaitCall("put owners/") // The end of its first beat.
	b.editHeartbeat(`"intervalMs":\d+`, `"intervalMs":1`)
	b.supersede(old)
	old.link.inject(nil)
	wantBucketError(t, old.Close(), bucket.ErrSuperseded, "keep this disk")
	if beat := b.status().Heartbeat; beat.Sealed {
		t.Errorf("the heartbeat was sealed: %+v", beat)
	}
}

func TestDiskFromAnOlderTimelineRejoinsOnlyAnOperatorsFork(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	old := b.machine(nil).start()
	old.fill("shared", 2)
	old.stop()
	logs := old.files("log.*")
	successor := b.machine(nil).start()
	want := successor.fill("new", 1)
	successor.stop()

	finish, _ := old.startWaiting("another server has taken over")
	b.editHeartbeat(`"recovered"`, `"operator"`)
	finish()
	old.serves(want)
	if aside := old.files("superseded-*/log.*"); len(aside) != len(logs) {
		t.Errorf("set aside %q, want each of %q", aside, logs)
	}
}
