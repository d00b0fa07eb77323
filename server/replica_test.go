package server_test

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/cli/restore"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server"
)

func (b testBucket) replica(extra settings) *shippingMachine {
	all := withAdmin(settings{"bucket.follow": "true", "bucket.pollInterval": "2ms"})
	maps.Copy(all, extra)
	return b.machine(all)
}

func (s session) resumption() proto.ConnectRequest {
	return proto.ConnectRequest{TimeoutMs: s.Handshake.TimeoutMs, Session: s.Handshake.Session, Password: s.Handshake.Password[:]}
}

func (m *machine) expectTurnedAway(hello proto.ConnectRequest) {
	m.t.Helper()
	if _, err := client.Dial(m.t.Context(), m.Addr(), hello); !client.IsHangUp(err) {
		m.t.Fatalf("got %v, want a hang-up", err)
	}
}

// catchesUpWith has a client's sync show that the replica has all that the member has.
func (s session) catchesUpWith(member *shippingMachine) {
	s.t.Helper()
	want := member.dial().tree()
	member.awaitShipped()
	s.do(syncRequest)
	if diff := cmp.Diff(want, s.tree()); diff != "" {
		s.t.Fatalf("the replica's tree differs:\n%s", diff)
	}
}

func TestReplicaServesReadsAndWatchesToAnyClientFromTheBucketAlone(t *testing.T) {
	t.Parallel()
	for _, durability := range []string{"async", "sync"} {
		t.Run(durability, func(t *testing.T) {
			t.Parallel()
			b, extra := newTestBucket(t), settings{"bucket.durability": durability, "bucket.maxPutsPerSecond": "100000"}
			member := b.machine(extra).start()
			writer := member.dial()
			writer.do(create("/a", "one"))
			writer.do(createAs(proto.Ephemeral, "/service"))
			replica := b.replica(extra).start()

			s := replica.dial()
			if s.Handshake.ReadOnly || !replica.dialWith(readOnlyHello).Handshake.ReadOnly {
				t.Error("the welcome must say read-only to just those clients that know of that")
			}
			s.catchesUpWith(member)
			for _, write := range []proto.Request{setData("/a", "x"), createAs(proto.Ephemeral, "/e"), multiOf(), deleteNode("/a")} {
				s.expect(proto.NotReadOnly, write)
			}
			s.do(watchData("/a"))
			s.do(watchData("/service"))
			writer.do(setData("/a", "two"))
			s.expectEvent(proto.NodeDataChanged, "/a")
			writer.do(closeRequest)
			s.expectEvent(proto.NodeDeleted, "/service")
			member.fillSegments("merged", 150)
			s.catchesUpWith(member)

			member.stop() // The next run claims the bucket afresh.
			member.start().fill("later", 3)
			s.catchesUpWith(member)
			secret := create("/secret", "hidden")
			secret.ACL = []acl.Entry{{Perms: acl.All, Scheme: "ip", ID: "192.0.2.1"}}
			member.dial().do(secret)
			member.awaitShipped()
			s.do(syncRequest)
			s.expect(proto.NoAuth, getData("/secret"))

			writes := slices.DeleteFunc(replica.link.called(""), func(call string) bool { return strings.HasPrefix(call, "get") || strings.HasPrefix(call, "list") })
			if files, _ := os.ReadDir(replica.config.DataDir); len(writes)+len(files) > 0 {
				t.Errorf("the replica made the calls %q and the files %v", writes, files)
			}
		})
	}
}

func TestReplicaAnswersEveryWordAndCommand(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	b.machine(nil).start()
	replica := b.replica(settings{"server.1": "a:1:2", "server.2": "b:1:2", "standaloneEnabled": "false"})
	replica.config.DataDir = ""
	replica.start()
	for word, want := range map[string]string{
		"srvr": "Mode: replica\n", "stat": "Mode: replica\n", "isro": "ro", "conf": "dataDirSize=0\n", "dirs": "logdir_size: 0\n", "dump": "Sessions",
		"lgif": "last_snapshot_idx\t0\n", "csnp": "is a replica", "mntr": "zk_replica_state\t", bucket.AskWord: " replica ", "wchs": "Total watches:0",
	} {
		if answer := replica.word(word); !strings.Contains(answer, want) {
			t.Errorf("%s says %q, without %q", word, answer, want)
		}
	}
	replica.awaitMetric("zk_serving", "1")
	replica.ask("configuration", nil).want(http.StatusOK).shows("", "data_dir")
	replica.ask("server_stats", nil).want(http.StatusOK).shows(true, "read_only")
	replica.ask("snapshot", nil, "Authorization", asSuperUser).want(http.StatusConflict)
	replica.upload([]byte("snapshot")).want(http.StatusConflict)
}

func TestReplicaSessionsMoveBetweenReplicasAndNoMembersIsToldThatItHasExpired(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member := b.machine(nil).start()
	global := member.dial()
	first, second := b.replica(nil).start(), b.replica(settings{"tickTime": "10", "maxSessionTimeout": "3600000"}).start()
	s := first.dial()
	s.catchesUpWith(member)

	unknown, wrongPassword, ahead := s.resumption(), s.resumption(), s.resumption()
	unknown.Session, wrongPassword.Password, ahead.LastZxidSeen = 0x1234, make([]byte, 16), 1<<40
	for _, hello := range []proto.ConnectRequest{global.resumption(), unknown, ahead} {
		first.expectTurnedAway(hello)
	}
	first.expectExpired(wrongPassword)
	second.expectTurnedAway(wrongPassword)
	s.do(getData("/"))

	first.stop()
	for _, replica := range []*shippingMachine{second, first.start()} {
		if moved := replica.dialWith(s.resumption()); moved.Handshake != s.Handshake {
			t.Errorf("the session came back as %+v, not as %+v", moved.Handshake, s.Handshake)
		}
	}
	b.check(first.ExpireSession(s.Handshake.Session))
	first.expectExpired(s.resumption())
	silent := second.dialWith(proto.ConnectRequest{TimeoutMs: 20})
	silent.expectHangUp()
	second.expectExpired(silent.resumption())
}

func TestReplicaSyncWaitsForAllThatTheBucketHeld(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member := b.machine(nil).start()
	replica := b.replica(nil).start()
	s := replica.dial()
	s.catchesUpWith(member)

	replica.link.inject(onBucketCall("get", "logs", bucketDown))
	member.fillSegments("a", 1)
	s.send(syncRequest, getData("/a-0"))
	replica.link.awaitCalls("list", 5)
	s.expectSilence()
	replica.awaitMetric("zk_replica_state", "failing")
	replica.dial().expect(proto.NoNode, getData("/a-0"))
	replica.link.inject(nil)
	s.next(proto.OK)
	s.next(proto.OK)
}

func TestReplicaStopsServingPastItsLimitAndComesBack(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		cut    func(member, replica *bucketLink)
		reason string
	}{
		"the bucket fails":   {func(_, replica *bucketLink) { replica.cutOff() }, errBucketDown.Error()},
		"nothing is shipped": {func(member, _ *bucketLink) { member.cutOff() }, "bucket.maxStaleness"},
		"a poll never ends":  {func(_, replica *bucketLink) { replica.inject(replica.untilMended) }, "bucket.maxStaleness"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newTestBucket(t)
			member := b.machine(nil).start()
			replica := b.replica(settings{"bucket.maxStaleness": "1s"}).start()
			s := replica.dial()
			c.cut(member.link, replica.link)
			s.expectHangUp()
			replica.expectTurnedAway(s.resumption())
			if status, body := fetch(t, replica.AdminAddr(), "/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, c.reason) {
				t.Errorf("/readyz says %d %q", status, body)
			}
			if stale := scrape(t, replica.AdminAddr())["replica_staleness_ms"]; stale < 1000 {
				t.Errorf("it says that it is %v ms behind", stale)
			}
			member.fill("meanwhile", 1)
			member.link.inject(nil)
			replica.link.inject(nil)
			b.check(replica.AwaitServing(t.Context()))
			replica.dialWith(s.resumption()).catchesUpWith(member)
		})
	}
}

func TestReplicaEndsItsSessionsAtAForkAndFollowsTheNewTimeline(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member := b.machine(nil).start()
	member.fill("kept", 1)
	point := member.zxid()
	member.fill("undone", 1)
	replica := b.replica(nil).start()
	s := replica.dial()
	s.catchesUpWith(member)
	member.stop()

	b.check(restore.Job{
		From: b.open(), Target: bucket.Target{Zxid: point}, To: restore.InPlace{Config: &config.Config{}},
		Dialogue: restore.Dialogue{Yes: true, Out: io.Discard, Prompt: io.Discard, Log: slog.Default()},
	}.Run(t.Context()))
	s.expectHangUp()
	b.check(replica.AwaitServing(t.Context()))
	replica.expectExpired(s.resumption())
	replica.dial().expect(proto.NoNode, getData("/undone-0"))

	successor := b.machine(nil).start()
	successor.fill("new", 1)
	replica.awaitLog("timeline=3")
	replica.dial().catchesUpWith(successor)
}

func TestReplicaWhoseTreeGoesWrongShowsNoMoreOfItAndLoadsItAgain(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member := b.machine(nil).start()
	replica := b.replica(nil).start()
	s := replica.dial()
	writer := member.dial()
	s.catchesUpWith(member)
	s.expect(proto.NoNode, proto.Request{Op: proto.OpExists, Path: "/next", Watch: true})

	state := server.ServedState(replica.Server)
	ghost := txn.Txn{Header: txn.Header{Zxid: state.Applied()}, Change: txn.Change{Type: proto.OpSetData, Path: "/", Data: []byte("never written"), Version: 1}}
	b.check(state.CatchUp([]ensemble.Entry{{Zxid: ghost.Zxid, Data: ghost.Append(nil)}}))
	writer.do(create("/next", ""))
	if event, err := s.NextEvent(); !client.IsHangUp(err) {
		t.Fatalf("got %+v (%v), want a hang-up", event, err)
	}
	b.check(replica.AwaitServing(t.Context()))
	replica.dialWith(s.resumption()).catchesUpWith(member)
}

func TestReplicaWaitsForABucketThatHasNothingYet(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	replica := b.replica(nil)
	finish, _ := replica.startWaiting("no timeline; check bucket.url")
	member := b.machine(nil).start()
	finish()
	replica.dial().catchesUpWith(member)

	if err := b.replica(nil).withoutBucket().tryStart(t.Context()); !errors.Is(err, config.ErrFollowWithoutBucket) {
		t.Errorf("without a bucket: got %v", err)
	}
	if err := b.replica(settings{"bucket.maxStaleness": "50ms"}).tryStart(t.Context()); err == nil || !strings.Contains(err.Error(), "can seem 57ms behind") {
		t.Errorf("with a limit that an idle cluster would pass: got %v", err)
	}
}
