package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server"
)

func (p *peer) number() int64 {
	id, _ := strconv.ParseInt(p.config.Settings["myid"], 10, 64)
	return id
}

func (p *peer) handOver(to *peer) {
	p.t.Helper()
	if leader, err := server.MemberOf(p.Server).HandOver(p.t.Context(), to.number()); err != nil || leader != to.number() {
		p.t.Fatalf("server %d leads (%v), and not %d", leader, err, to.number())
	}
}

func (ps peers) awaitLeader(want *peer) {
	want.t.Helper()
	testkit.Await(want.t, "another leader", func() error {
		if leader, _ := ps.roles(); leader != want {
			return fmt.Errorf("server %d leads", leader.number())
		}
		return nil
	})
}

// versionedWriters pipeline sets, of which each fails unless all before it happened once. Each also watches its znode.
type versionedWriters struct {
	t       *testing.T
	rounds  []*atomic.Int64
	stop    context.CancelFunc
	running *errgroup.Group
}

func (ps peers) startWriters() *versionedWriters {
	const depth = 8
	ctx, stop := context.WithCancel(ps[0].t.Context())
	w := &versionedWriters{t: ps[0].t, stop: stop, running: new(errgroup.Group)}
	for i := range 2 * len(ps) {
		s, path, rounds := ps[i/2].dial(), fmt.Sprint("/writer-", i), new(atomic.Int64)
		s.do(create(path, ""))
		s.do(watchTree(path))
		w.rounds = append(w.rounds, rounds)
		w.running.Go(func() error {
			defer rounds.Store(-1)
			for version := int32(0); ctx.Err() == nil; rounds.Add(1) {
				var burst []proto.Request
				for ; len(burst) < depth; version++ {
					burst = append(burst, proto.Request{Op: proto.OpSetData, Path: path, Version: version})
				}
				err := s.Send(append(burst, syncRequest, getData(path))...)
				var reply client.Reply
				for i := 0; i < depth+2 && err == nil && reply.Code == proto.OK; i++ {
					reply, err = s.Receive()
				}
				if events := s.Events(); err != nil || reply.Code != proto.OK || reply.Stat.Version != version || len(events) != depth {
					return fmt.Errorf("%s, at version %d: got %w, %v, version %d and %d events", path, version, err, reply.Code, reply.Stat.Version, len(events))
				}
			}
			return nil
		})
	}
	return w
}

// goOn waits for a whole round of each writer's.
func (w *versionedWriters) goOn() {
	w.t.Helper()
	for _, rounds := range w.rounds {
		before := rounds.Load()
		testkit.Await(w.t, "a writer", func() error {
			if n := rounds.Load(); n < 0 {
				w.end()
			} else if n < before+2 {
				return fmt.Errorf("it is in round %d", n)
			}
			return nil
		})
	}
}

func (w *versionedWriters) end() {
	w.t.Helper()
	w.stop()
	if err := w.running.Wait(); err != nil {
		w.t.Fatal(err)
	}
}

func TestClientsNoticeNoHandOver(t *testing.T) {
	t.Parallel()
	for _, durability := range []string{"async", "sync"} {
		t.Run(durability, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			all := newEnsemble(t, 3, 1, settings{"bucket.durability": durability, "bucket.maxPutsPerSecond": "1000"}).shipTo(b).start()
			writers := all.startWriters()
			for i := range 6 {
				writers.goOn()
				all[i/2].handOver(all[i%3]) // The leader is asked, or a follower is.
				all.awaitLeader(all[i%3])
			}
			writers.goOn()
			writers.end()
			want := all.agree()
			all.stop()
			b.holds(want)
		})
	}
}

func TestFollowersClientsNoticeNoLossOfTheLeader(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 5, 0, nil).start()
	leader, _ := all.roles()
	leader.handOver(all[4])
	all.roles()
	writers := all[:3].startWriters()
	for _, leader := range []*peer{all[4], all[3]} {
		all[0].handOver(leader)
		writers.goOn()
		leader.tap.failSync.Store(true)
		<-leader.Done()
		leader.Server = nil
		writers.goOn()
	}
	writers.end()
	all[:3].agree()
}

func TestLeaderThatStopsHandsOverFirst(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, drainsToStop)
	writers := peers{a, b}.startWriters()
	writers.goOn()
	leader.stop()
	writers.goOn()
	writers.end()
	a.awaitLog("the last leader has named the next")
}

func TestHandOverIsRefusedWithItsCause(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 1, nil).start()
	leader, learners := all.roles()
	drained, down := learners[0], learners[1]
	server.MemberOf(drained.Server).Drain(t.Context(), time.Second)
	down.stop()
	for to, want := range map[int64]string{drained.number(): "is being drained", down.number(): "not in step", 4: "has no vote", 9: "not in step"} {
		testkit.Await(t, "a refusal", func() error {
			if _, err := server.MemberOf(leader.Server).HandOver(t.Context(), to); err == nil || !strings.Contains(err.Error(), want) {
				return fmt.Errorf("to %d: got %w, want %q", to, err, want)
			}
			return nil
		})
	}
	if _, err := server.MemberOf(all[3].Server).HandOver(t.Context(), ensemble.AnyVoter); err == nil || !strings.Contains(err.Error(), "ask a voter") {
		t.Errorf("at an observer: got %v", err)
	}
}

func TestLeadGoesToTheHighestPriorityThatIsNotDrained(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, withAdmin(settings{"syncLimit": "20"}))
	all[0].config.Settings["leaderPriority"], all[1].config.Settings["leaderPriority"] = "2", "1"
	all.start().awaitLeader(all[0])
	idle := all[0].dial()
	if gone := server.MemberOf(all[0].Server).Drain(t.Context(), time.Second); gone != 1 {
		t.Errorf("the drain ended %d connections", gone)
	}
	all.awaitLeader(all[1])
	idle.expectHangUp()
	all[0].expectTurnedAway(idle.Resume())
	if status, body := fetch(t, all[0].AdminAddr(), "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, "drained") {
		t.Errorf("/readyz says %d %q", status, body)
	}
	server.MemberOf(all[0].Server).Undrain()
	all.awaitLeader(all[0])
	all[0].dialWith(idle.Resume()).do(getData("/"))
}

func TestDrainEndsABusyConnectionWithItsLastReply(t *testing.T) {
	t.Parallel()
	_, member, _ := startTrio(t, nil)
	s := member.dial()
	s.do(create("/a", ""))
	release := member.tap.holdSync(s, setData("/a", ""))
	drained := make(chan int)
	go func() { drained <- server.MemberOf(member.Server).Drain(t.Context(), time.Second) }()
	s.expectSilence()
	s.expectSilence() // It has had the time that would do for an idle one.
	s.send(setData("/a", ""), setData("/a", ""))
	s.expectSilence()
	s.send(setData("/a", "unread"))
	release()
	for range 3 {
		s.next(proto.OK)
	}
	if _, err := s.Receive(); err != io.EOF { //nolint:errorlint // A reset would be another error.
		t.Fatalf("got %v, want the end of the stream", err)
	}
	s.Close()
	if gone := <-drained; gone != 1 {
		t.Errorf("the drain ended %d connections", gone)
	}
}

func TestNewLeaderShowsItsHeldClientsNothingThatTheBucketLacks(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	all := newEnsemble(t, 3, 0, withSync(nil)).shipTo(b).start()
	old, followers := all.roles()
	next := followers[0]
	writer, watcher := next.dial(), next.dial()
	writer.do(create("/a", "old"))
	watcher.do(watchData("/a"))

	held, releaseOld := old.link.holdSlots()
	defer releaseOld()
	next.link.cutOff()
	writer.send(setData("/a", "new"))
	<-held
	var handing errgroup.Group
	handing.Go(func() error {
		_, err := server.MemberOf(old.Server).HandOver(t.Context(), next.number())
		return err
	})
	next.awaitLog("msg=leading")
	writer.expectSilence()
	watcher.expectSilence()
	next.link.inject(nil)
	if z := writer.next(proto.OK).Zxid; int64(b.status().Tip.Zxid) < z {
		t.Errorf("%#x was acknowledged before the bucket had it", z)
	}
	watcher.expectEvent(proto.NodeDataChanged, "/a")
	b.check(handing.Wait())
}

func TestSnapshotEndsTheConnectionsThatWereHeld(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, nil).start()
	p, others := all.roles()
	s := p.dial()
	others.stop()
	others.goOnWithout(p)
	s.expectSilence()
	others.start()
	s.expectHangUp()
	all.roles()
	p.expectSyncedBy("SNAP")
}
