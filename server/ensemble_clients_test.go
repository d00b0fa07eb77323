package server_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

func TestEveryRoleAnswersPipelinedRequestsInOrder(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 1, nil).start()
	const rounds = 300
	var sessions []session
	for i, p := range all {
		s, path := p.dial(), fmt.Sprint("/", i)
		reqs := []proto.Request{create(path, "")}
		for n := range rounds {
			reqs = append(reqs, setData(path, strconv.Itoa(n)), getData(path), create(path, "again"), syncRequest)
		}
		s.stream(reqs)
		sessions = append(sessions, s)
	}
	for _, s := range sessions {
		s.next(proto.OK)
		for n := range rounds {
			wrote, read := s.next(proto.OK), s.next(proto.OK)
			if string(read.Data) != strconv.Itoa(n) || read.Stat != wrote.Stat {
				t.Fatalf("round %d wrote %+v, and read %q with %+v", n, wrote.Stat, read.Data, read.Stat)
			}
			s.next(proto.NodeExists)
			s.next(proto.OK)
		}
	}
	all.agree()
}

func TestFollowerAnswersAMultiPartByPart(t *testing.T) {
	t.Parallel()
	_, follower, _ := startTrio(t, nil)
	s := follower.dial()
	withStat := create("/b", "two")
	withStat.Op = proto.OpCreate2
	parts := s.do(proto.Request{Op: proto.OpMulti, Parts: []proto.Request{createAs(proto.PersistentSequential, "/a-"), withStat}}).Parts
	if parts[0].Path != "/a-0000000000" || parts[1].Op != proto.OpCreate2 || parts[1].Stat.DataLength != 3 {
		t.Errorf("got %+v", parts)
	}
	parts = s.do(proto.Request{Op: proto.OpMulti, Parts: []proto.Request{create("/c", ""), create("/b", ""), create("/d", "")}}).Parts
	if parts[0].Code != proto.OK || parts[1].Code != proto.NodeExists || parts[2].Code != proto.RuntimeInconsistency {
		t.Errorf("got %+v", parts)
	}
	s.expect(proto.NoNode, getData("/c"))
}

func TestEveryMemberAnswersACreateInAMultiByItsFlags(t *testing.T) {
	t.Parallel()
	leader, follower, _ := startTrio(t, nil)
	for role, s := range map[string]session{"leader": leader.dial(), "follower": follower.dial()} {
		container, plain := createAs(proto.Container, "/container-"+role), create("/plain-"+role, "")
		plain.Op = proto.OpCreateTTL
		parts := s.do(proto.Request{Op: proto.OpMulti, Parts: []proto.Request{container, plain}}).Parts
		if parts[0].Op != proto.OpCreate2 || parts[0].Stat.Czxid == 0 || parts[1].Op != proto.OpCreate {
			t.Errorf("the %s answered %+v", role, parts)
		}
	}
}

func TestLeaderJudgesAForwardedWriteByItsClientsIdentity(t *testing.T) {
	t.Parallel()
	_, a, b := startTrio(t, nil)
	login := proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("app:secret")}
	owner, other := a.dial(), b.dial()
	owner.do(login)
	private, local := create("/private", ""), create("/local", "")
	private.ACL = []acl.Entry{{Perms: acl.All, Scheme: "auth"}}
	local.ACL = []acl.Entry{{Perms: acl.All, Scheme: "ip", ID: "127.0.0.1"}}
	owner.do(private)
	owner.do(local)

	other.do(setData("/local", "by address"))
	other.expect(proto.NoAuth, setData("/private", "unknown"))
	other.do(login)
	other.do(setData("/private", "known"))
}

func TestWriteWaitsForAQuorumsSync(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, nil)
	writer, reader := leader.dial(), a.dial()
	b.stop()
	release := a.tap.holdSync(writer, create("/held", ""))
	writer.expectSilence()
	reader.expect(proto.NoNode, getData("/held"))
	release()
	writer.next(proto.OK)
}

func TestSyncBringsALaggingFollowerUpToDate(t *testing.T) {
	t.Parallel()
	leader, slow, _ := startTrio(t, nil)
	writer, reader := leader.dial(), slow.dial()
	release := slow.tap.holdSync(writer, create("/new", "value"))
	writer.next(proto.OK)
	reader.send(syncRequest, getData("/new"))
	reader.expectSilence()
	release()
	reader.next(proto.OK)
	if got := reader.next(proto.OK).Data; string(got) != "value" {
		t.Errorf("got %q", got)
	}
}

func TestWatchFiresForAnotherServersWrite(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 1, nil).start()
	writer := all[0].dial()
	writer.do(create("/watched", ""))
	var watchers []session
	for _, p := range all {
		s := p.dial()
		s.do(watchData("/watched"))
		watchers = append(watchers, s)
	}
	writer.do(setData("/watched", "changed"))
	for _, s := range watchers {
		s.expectEvent(proto.NodeDataChanged, "/watched")
	}
}

func TestSessionMovesAndItsOldServerMayNoLongerWrite(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, nil)
	atA := a.dial()
	atA.do(createAs(proto.Ephemeral, "/lock"))

	atB := b.dialWith(atA.Resume())
	atB.do(setData("/lock", "from b"))
	atA.send(setData("/lock", "from a"))
	atA.expectHangUp()

	atLeader := leader.dialWith(atB.Resume())
	atLeader.expectData("/lock", "from b")
	atB.send(setData("/lock", "too late"))
	atB.expectHangUp()
	atLeader.expectData("/lock", "from b")

	back := a.dialWith(atLeader.Resume())
	atLeader.expectHangUp()
	back.do(proto.Request{Op: proto.OpCloseSession})
	b.expectExpired(back.Resume())
	b.dial().expect(proto.NoNode, getData("/lock"))
}

func TestLeaderExpiresOnlyTheSessionsThatLearnersDoNotHear(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 1, nil).start()
	leader, learners := all.roles()
	brief := proto.ConnectRequest{TimeoutMs: 2000}
	heard := []session{learners[0].dialWith(brief), learners[2].dialWith(brief)}
	silent, witness := learners[1].dialWith(brief), leader.dial()
	silent.do(createAs(proto.Ephemeral, "/silent"))
	witness.do(syncRequest)
	testkit.Await(t, "the silent session to expire", func() error {
		for _, s := range heard {
			s.do(pingRequest)
		}
		if reply, err := witness.Do(getData("/silent")); err != nil || reply.Code == proto.OK {
			return errors.Join(err, errors.New("its ephemeral stands"))
		}
		return nil
	})
	silent.expectHangUp()
	for _, s := range heard {
		s.do(createAs(proto.EphemeralSequential, "/heard-"))
	}
}

func TestAnyMemberCanExpireASession(t *testing.T) {
	t.Parallel()
	_, a, b := startTrio(t, nil)
	s, witness := a.dial(), b.dial()
	s.do(createAs(proto.Ephemeral, "/lock"))
	if err := b.ExpireSession(s.Handshake.Session); err != nil {
		t.Fatal(err)
	}
	witness.expect(proto.NoNode, getData("/lock"))
	s.expectHangUp()
	if err := a.ExpireSession(s.Handshake.Session); !errors.Is(err, server.ErrNoSession) {
		t.Errorf("got %v, want %v", err, server.ErrNoSession)
	}
}

func TestLeaderSweepsAFollowersSpentContainer(t *testing.T) {
	t.Parallel()
	_, follower, _ := startTrio(t, settings{"znode.container.checkIntervalMs": "10"})
	s, container := follower.dial(), createAs(proto.Container, "/queue")
	container.Op = proto.OpCreateContainer
	s.do(container)
	s.do(create("/queue/item", ""))
	s.do(watchData("/queue"))
	s.do(deleteNode("/queue/item"))
	s.expectEvent(proto.NodeDeleted, "/queue")
}

func TestLeaderThatDoesNotServeSendsClientsAway(t *testing.T) {
	t.Parallel()
	leader, follower, _ := startTrio(t, settings{"leaderServes": "no"})
	follower.dial().do(create("/through-a-follower", ""))
	if _, err := client.Dial(t.Context(), leader.Addr(), proto.ConnectRequest{TimeoutMs: 1000}); !client.IsHangUp(err) {
		t.Errorf("got %v, want a hang-up", err)
	}
}

func TestObserverSyncsItsLogUnlessToldNotTo(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 1, 2, nil)
	careful, quick := all[1], all[2]
	quick.config.Settings["syncEnabled"] = "false"
	all.start()
	const writes = 20
	for _, observer := range all[1:] {
		observer.fill(observer.config.Settings["myid"], writes)
	}
	if careful, quick := careful.tap.syncs.Load(), quick.tap.syncs.Load(); careful < writes || quick >= writes {
		t.Errorf("%d writes each took %d syncs by default, and %d with syncEnabled=false", writes, careful, quick)
	}
}

func TestWordsDescribeTheEnsemble(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 1, nil).start()
	leader, learners := all.roles()
	leader.fill("n", 130)
	all.agree()
	for name, want := range map[string]int{"learners": 3, "synced_followers": 2, "synced_observers": 1, "quorum_size": 3, "pending_syncs": 0} {
		leader.awaitGauge(name, want, want)
	}
	members := string(leader.dial().do(getData("/zookeeper/config")).Data)
	for _, c := range []struct{ answer, want string }{
		{members, "server.4=" + leader.config.Settings["server.4"] + "\nversion=0"},
		{leader.word("srvr"), "Mode: leader\n"},
		{leader.word("srvr"), "Proposal sizes last/min/max: "},
		{learners[0].word("srvr"), "Mode: follower\n"},
		{learners[2].word("mntr"), "zk_peer_state\tobserving - broadcast\n"},
		{learners[2].word("conf"), "serverId=4\n"},
		{learners[2].word("conf"), "peerType=1\nmembership: \n" + members},
		{leader.word("hash"), "100000080: "},
		{learners[0].word("hash"), leader.word("hash")},
	} {
		if !strings.Contains(c.answer, c.want) {
			t.Errorf("%q lacks %q", c.answer, c.want)
		}
	}
}
