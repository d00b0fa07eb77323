package server_test

import (
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func proveDigest(user string) proto.Request {
	return proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte(user + ":password")}
}

func connect(t *testing.T, addr string) net.Conn {
	t.Helper()
	socket, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	return socket
}

func TestWatchPastTheLimitEndsTheConnectionAndNotTheSession(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"maxClientWatches": "2"}).start()
	s := m.dial()
	for _, excess := range []proto.Request{
		watchData("/"), watchTree("/c"), {Op: proto.OpExists, Path: "/c", Watch: true},
		{Op: proto.OpSetWatches, Watches: &proto.Watches{Exist: []string{"/c", "/d"}}},
	} {
		s.do(watchTree("/a"))
		s.do(watchTree("/b"))
		s.send(excess)
		s.expectHangUp()
		s = m.dialWith(s.Resume())
	}
	m.awaitGauge("watch_count", 0, 0)
	if got := strings.Count(m.log.String(), "raise maxClientWatches"); got != 4 {
		t.Errorf("%d lines for 4 connections", got)
	}
}

func TestClientsIdentitiesCannotCutItsServerOffFromTheLeader(t *testing.T) {
	t.Parallel()
	_, follower, _ := startTrio(t, settings{"jute.maxbuffer": "40000"})
	s, user := follower.dial(), strings.Repeat("u", 30_000)
	for _, name := range []string{user + "1", user + "2", user + "1"} {
		s.do(proveDigest(name))
	}
	s.do(create("/a", user))
	s.expect(proto.AuthFailed, proveDigest(user+"3"))
	s.expectHangUp()
	follower.awaitLog("digest identities pass the limit")
	follower.dial().expectData("/a", user)
}

func TestLongFirstFrameIsRefusedByItsLength(t *testing.T) {
	t.Parallel()
	p := newEnsemble(t, 1, 0, settings{"nio.sessionlessCnxnTimeout": "3600000", "initLimit": "100000"}).start()[0]
	expectDropped(t, p.socket(), jute.AppendInt32(nil, 1021))
	p.awaitLog("of 1021 bytes for a session")
	const followerInfo = 11
	expectDropped(t, connect(t, p.peerPorts()[0]), jute.AppendInt32(jute.AppendInt64(jute.AppendInt32(nil, followerInfo), int64(0)), 64<<10))
}

func TestMuteCallersGiveWayToPeers(t *testing.T) {
	t.Parallel()
	const seats = 256
	pair := newEnsemble(t, 2, 0, settings{"initLimit": "100000", "syncLimit": "100000"})
	var oldest []net.Conn
	pair[1].start() // It will lead, and hears the other's knock.
	for _, addr := range pair[1].peerPorts() {
		oldest = append(oldest, connect(t, addr))
		for range seats {
			connect(t, addr)
		}
	}
	for _, socket := range oldest {
		expectDropped(t, socket, nil)
	}
	pair[1].awaitLog("port=quorum limit=256")
	pair[1].awaitLog("port=election limit=256")
	pair[:1].start()
	pair[0].dial().do(create("/a", ""))
}

func TestMetricsPortBoundsItsHeadersAndItsMuteCallers(t *testing.T) {
	t.Parallel()
	extra := settings{}
	addr := withPrometheus(t, extra)
	newMachine(t, extra).start().expectHTTPLimits("metrics", addr)
}

func TestAdminPortBoundsItsHeadersAndItsMuteCallers(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	for _, unified := range []string{"false", "true"} {
		extra := withAdmin(quorumStores(ca.Issue("zk", "127.0.0.1"), ca))
		extra["admin.portUnification"], extra["admin.idleTimeout"] = unified, "0"
		m := newMachine(t, extra).start()
		m.expectHTTPLimits("admin", m.AdminAddr())
	}
}

func (m *machine) expectHTTPLimits(port, addr string) {
	const seats = 1024
	askWithCookieOf := func(size int) adminReply {
		return ask(m.t, &http.Transport{}, "http://"+addr+"/metrics", nil, "Cookie", strings.Repeat("x", size))
	}
	askWithCookieOf(80 << 10).want(http.StatusRequestHeaderFieldsTooLarge)

	oldest := connect(m.t, addr)
	for range seats - 1 {
		connect(m.t, addr)
	}
	askWithCookieOf(60 << 10).want(http.StatusOK)
	expectDropped(m.t, oldest, nil)
	m.awaitLog(fmt.Sprintf("port=%s limit=%d", port, seats))
}

func TestLargeValueReachesAFollowerAfterTheLimitIsLowered(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, settings{"jute.maxbuffer": fmt.Sprint(1 << 30)})
	all, value := peers{leader, a, b}, strings.Repeat("x", 3<<20)
	a.fill("before", 1)
	a.stop()
	b.dial().do(create("/large", value))
	peers{b, leader}.stop()
	all.set("jute.maxbuffer", "0xfffff")
	peers{leader, b}.start()
	peers{a}.start()
	a.expectSyncedBy("DIFF")
	a.dial().expectData("/large", value)
}

func TestLeaderRefusesARequestThatOnlyItsFollowersLimitAllows(t *testing.T) {
	t.Parallel()
	pair := newEnsemble(t, 2, 0, nil)
	pair[1:].set("jute.maxbuffer", "1000") // It will lead.
	s := pair.start()[0].dial()
	s.expect(proto.BadArguments, create("/a", strings.Repeat("x", 200_000)))
	pair[1].awaitLog("refused a write whose transaction is too large")
	s.do(create("/a", ""))
}

// largestWrites makes the transactions that outgrow their requests, each as far as the server allows.
func (s session) largestWrites(limit int) {
	s.t.Helper()
	s.do(proveDigest(strings.Repeat("u", limit/10)))
	own := proto.Request{Op: proto.OpCreate, Path: "/own-", Mode: proto.PersistentSequential, ACL: []acl.Entry{
		acl.Anyone(acl.Read), {Perms: acl.All, Scheme: "auth"},
	}}
	multi := func(parts int) proto.Request {
		return proto.Request{Op: proto.OpMulti, Parts: slices.Repeat([]proto.Request{own}, parts)}
	}
	s.expect(proto.BadArguments, multi(20))
	s.do(multi(17))

	for perms := range int32(32) {
		own.ACL = append(own.ACL, acl.Entry{Perms: perms, Scheme: "auth"})
	}
	s.expect(proto.InvalidACL, own)
	own.ACL = own.ACL[:19]
	s.do(own)

	for i := range 10 { // Their list is five times the limit.
		s.do(createAs(proto.Ephemeral, fmt.Sprint("/", strings.Repeat("e", limit/2), i)))
	}
	s.do(proto.Request{Op: proto.OpCloseSession})
}

func TestLargestTransactionsAreReplicatedReloadedAndRestored(t *testing.T) {
	t.Parallel()
	const limit = 20_000
	bucket := newTestBucket(t)
	all := newEnsemble(t, 3, 0, settings{"jute.maxbuffer": fmt.Sprint(limit)}).shipTo(bucket).start()
	leader, followers := all.roles()
	followers[1].stop()
	followers[0].dial().largestWrites(limit)
	want := peers{leader, followers[0]}.agree()
	if len(want) != 1+17+1 {
		t.Fatalf("there are %d znodes, want the root and 18", len(want))
	}
	peers{followers[0], leader}.stop()

	all.set("jute.maxbuffer", "1000").start().agree()
	followers[1].serves(want)
	leader, _ = all.roles()
	leader.awaitShipped()
	all.stop()
	for _, p := range all {
		p.config.DataDir = t.TempDir()
	}
	all.start()[0].serves(want)
}

func TestDepthAndPartsAreBoundOnlyByTheRequestsSize(t *testing.T) {
	t.Parallel()
	const depth, parts = 500, 45_589 // As many as fit.
	m := newMachine(t, nil).start()
	s, deep := m.dial(), proto.Request{Op: proto.OpMulti}
	for level := range depth {
		deep.Parts = append(deep.Parts, create(strings.Repeat("/d", level+1), ""))
	}
	s.do(deep)
	deepest := deep.Parts[depth-1].Path
	s.do(proto.Request{Op: proto.OpMulti, Parts: slices.Repeat([]proto.Request{setData("/d", "")}, parts)})
	s.do(watchTree("/"))
	s.do(setData(deepest, "bottom"))
	s.expectEvent(proto.NodeDataChanged, deepest)
	s.expect(proto.NoNode, create(strings.Repeat("/x", 524_264), ""))
	s.do(proto.Request{Op: proto.OpMulti, Parts: slices.Repeat([]proto.Request{{Op: proto.OpCheck, Path: "/", Version: -1}}, 58_253)})
	s.stream([]proto.Request{create(strings.Repeat("/x", 524_264)+"x", "")})
	s.expectHangUp()
	m.stop()

	s = m.start().dial()
	s.expectData(deepest, "bottom")
	if got := s.do(getData("/d")).Stat.Version; got != parts {
		t.Errorf("%d of %d parts were applied", got, parts)
	}
}
