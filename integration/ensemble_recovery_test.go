//go:build interop

package integration

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/ledger"
	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func wipe(members ...*rig.Member) {
	for _, m := range members {
		m.Wipe()
		m.Settings["myid"] = strconv.Itoa(m.ID)
	}
}

// awaitWaiting checks that m's mntr and log give a reason that matches a pattern.
func awaitWaiting(t *testing.T, m *rig.Member, reason string) {
	t.Helper()
	testkit.Await(t, m.String()+" to wait", func() error {
		answer, err := client.FourLetterWord(m.Addr, "mntr")
		if strings.Contains(answer, "zk_server_state") {
			t.Fatalf("%s serves", m)
		}
		if !regexp.MustCompile("zk_waiting_for\t.*"+reason).MatchString(answer) || !regexp.MustCompile(reason).MatchString(m.Output()) {
			return errors.Join(err, fmt.Errorf("mntr says %q", answer))
		}
		return nil
	})
}

// The leader and B hold a write that C lacks. The leader dies, and B loses its disk.
func TestWipedMemberNeverHelpsALaggingOneToLoseAWrite(t *testing.T) {
	for _, others := range []rig.Kind{rig.Paddock, rig.Apache} {
		t.Run("beside "+string(others), func(t *testing.T) {
			e := newEnsemble(t, others, 3)
			lagging, wiped, leader := e.Members[0], e.Members[1], e.Members[2]
			wiped.Kind = rig.Paddock
			newSharedBucket(t, slices.DeleteFunc(slices.Clone(e.Members), func(m *rig.Member) bool { return m.Kind == rig.Apache })...)
			for _, m := range e.Members {
				m.Settings["bucket.shipInterval"] = "1h" // The bucket must not be what saves the write.
			}
			e.Start(e.Members...)
			create(t, e.AwaitLeader().Dial(), "/everywhere", proto.Persistent)
			lagging.Dial()
			lagging.Kill()
			create(t, e.AwaitLeader().Dial(), "/on-two", proto.Persistent)
			leader.Kill()
			wipe(wiped)

			lagging.Launch()
			wiped.Launch()
			awaitWaiting(t, wiped, `servers \[2\] are empty or recovering.* servers \[3\] out of reach`)
			if status, err := lagging.Status(); err == nil {
				t.Fatalf("%s serves as %+v", lagging, status)
			}
			e.Start(leader)
			for _, m := range e.Members {
				mustDo(t, m.Dial(), proto.Request{Op: proto.OpGetData, Path: "/on-two"})
			}
			leader.Kill() // The wiped one counts again.
			create(t, e.AwaitLeader().Dial(), "/after", proto.Persistent)
		})
	}
}

func TestEachDiskInTurnIsWipedUnderLoad(t *testing.T) {
	e := newEnsemble(t, rig.Paddock, 3)
	bucket := newSharedBucket(t, e.Members...)
	load := startWorkload(t, e)
	for _, m := range e.Members {
		wipe(m)
		load.wantCarriesOn()
		bucket.awaitCommitted(e)
		e.Start(m)
		if said := "loaded from the bucket"; !strings.Contains(m.Output(), said) {
			t.Errorf("%s has not logged %q", m, said)
		}
		load.wantCarriesOn()
	}
	load.finish()
}

func TestObserversCatchUpFromMinIOAfterEachVoterWasWiped(t *testing.T) {
	e := newEnsemble(t, rig.Paddock, 3)
	voters := slices.Clone(e.Members)
	bucket := newSharedBucket(t, voters...)
	observers := []*rig.Member{e.AddObserver(rig.Paddock), e.AddObserver(rig.Apache)}
	// This makes a snapshot larger than what they miss.
	mustDo(t, e.Start(e.Members...).Dial(), proto.Request{Op: proto.OpSetData, Path: "/", Data: make([]byte, 900_000), Version: proto.AnyVersion})
	for _, m := range observers {
		create(t, m.Dial(), "/seen-", proto.PersistentSequential)
		m.Stop()
	}
	for _, m := range voters {
		create(t, e.AwaitLeader().Dial(), "/missed-", proto.PersistentSequential)
		bucket.awaitCommitted(e)
		wipe(m)
		e.Start(m)
	}
	create(t, e.AwaitLeader().Dial(), "/last", proto.Persistent)
	bucket.awaitCommitted(e)
	for _, m := range observers {
		rejoin(t, e, m, "DIFF")
	}
	if n := strings.Count(e.AwaitLeader().Output(), "a DIFF begins in the bucket"); n != len(observers) {
		t.Errorf("%d DIFFs came from the bucket", n)
	}
	wantSameTrees(t, e)
}

func TestWipedMemberLoadsFromTheBucketUnderAnApacheLeader(t *testing.T) {
	e := newEnsemble(t, rig.Apache, 3)
	followers := e.Except(e.Start(e.Members...))
	bucket, wiped := newSharedBucket(t, followers...), followers[0]
	for _, m := range slices.Backward(followers) {
		m.Settings["bucket.heartbeat"] = "100ms"
		e.Swap(m, rig.Paddock)
		awaitOnlyShipper(t, e, m)
	}
	create(t, wiped.Dial(), "/kept", proto.Persistent)
	wipe(wiped)
	bucket.awaitCommitted(e)
	e.Start(wiped)
	wantSameTrees(t, e)
	if syncs := wiped.Syncs(); !slices.Equal(syncs, []string{"DIFF"}) || !strings.Contains(wiped.Output(), "loaded from the bucket") {
		t.Errorf("it was synced by %s, and said:\n%s", syncs, wiped.Output())
	}
}

func TestEnsembleReturnsFromMinIOAfterLosingEveryDisk(t *testing.T) {
	const interval, upload = time.Second, time.Second
	e := newEnsemble(t, rig.Paddock, 3)
	newSharedBucket(t, e.Members...)
	for _, m := range e.Members {
		m.Settings["bucket.shipInterval"], m.Settings["bucket.heartbeat"] = interval.String(), "500ms"
	}
	leader := e.Start(e.Members...)
	writeVariety(t, connectZk(t, leader.Addr), "/variety")
	old := leader.Dial()
	create(t, old, "/count", proto.Persistent)
	create(t, old, "/lock", proto.Ephemeral)
	background := ledger.New(t, old)
	background.Limit(5000)
	background.Start(e.Addrs()...)

	var acknowledged []time.Time // By version, from 1.
	var seen int64
	for began := time.Now(); time.Since(began) < 7*interval/2; acknowledged = append(acknowledged, time.Now()) {
		seen = mustDo(t, old, proto.Request{Op: proto.OpSetData, Path: "/count", Version: proto.AnyVersion}).Zxid
	}
	killed := time.Now()
	wipe(e.Members...)
	background.Stop()

	conn := e.Start(e.Members...).Dial()
	count := mustDo(t, conn, proto.Request{Op: proto.OpGetData, Path: "/count"})
	if lost := acknowledged[count.Stat.Version:]; len(lost) > 0 {
		window := killed.Sub(lost[0])
		if t.Logf("the writes of the last %v were lost", window); window > interval+upload {
			t.Errorf("that is more than %v", interval+upload)
		}
	}
	if count.Zxid <= seen {
		t.Errorf("the zxid went from %#x to %#x", seen, count.Zxid)
	}
	if reply, err := conn.Do(proto.Request{Op: proto.OpExists, Path: "/lock"}); err != nil || reply.Code != proto.NoNode {
		t.Errorf("the old ephemeral gives %v, %v", reply.Code, err)
	}
	for _, m := range e.Members {
		if _, err := client.Dial(t.Context(), m.Addr, old.Resume()); !errors.Is(err, client.ErrSessionExpired) {
			t.Errorf("%s tells an old client %v", m, err)
		}
	}
	wantSequenceGoesOn(t, connectZk(t, e.Members[0].Addr), "/variety")
	wantSameTrees(t, e)
}

func TestEnsembleLosesNoWriteToACleanStopAndAWipe(t *testing.T) {
	for name, leaderGoes := range map[string]int{"first": 0, "last": 2} {
		t.Run("the leader stops "+name, func(t *testing.T) {
			e := newEnsemble(t, rig.Paddock, 3)
			newSharedBucket(t, e.Members...)
			for _, m := range e.Members {
				m.Settings["bucket.shipInterval"], m.Settings["bucket.heartbeat"] = "1h", "500ms"
			}
			leader := e.Start(e.Members...)
			writes := ledger.New(t, leader.Dial())
			writes.Start(e.Addrs()...)
			writes.Await(5000)
			for _, m := range slices.Insert(e.Except(leader), leaderGoes, leader) {
				if status := m.Stop(); status != 0 {
					t.Fatalf("%s exited with %d", m, status)
				}
			}
			writes.Stop()
			wipe(e.Members...)
			e.Start(e.Members...)
			for _, m := range e.Members {
				writes.Audit(m.Dial())
			}
		})
	}
}

func TestForkSurvivesAKillAtEachOfItsSteps(t *testing.T) {
	e := newEnsemble(t, rig.Paddock, 3)
	newSharedBucket(t, e.Members...)
	for _, m := range e.Members {
		m.Settings["bucket.heartbeat"] = "200ms"
	}
	writes := ledger.New(t, e.Start(e.Members...).Dial())
	forker := e.Members[0]
	for _, step := range []string{"disk=empty", "restored from the bucket", "disk=founding", "found a leader", "msg=leading"} {
		writes.Start(e.Addrs()...)
		writes.Await(200)
		writes.Stop()
		if output, err := forker.Command("bucket", "flush"); err != nil {
			t.Fatal(output)
		}
		wipe(e.Members...)
		for _, m := range e.Members {
			m.Launch()
		}
		forker.AwaitOutput(step)
		forker.Kill()
		writes.Audit(e.Start(forker).Dial())
	}
}
