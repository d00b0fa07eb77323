package server_test

import (
	"errors"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var closeRequest = proto.Request{Op: proto.OpCloseSession}

func multiOf(parts ...proto.Request) proto.Request {
	return proto.Request{Op: proto.OpMulti, Parts: parts}
}

func TestLocalSessionsWriteButTakeNoTransactionOfTheirOwn(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 1, settings{"localSessionsEnabled": "true"}).start()
	leader, _ := ps.roles()
	last := leader.dial().do(create("/a", "")).Zxid
	for i, p := range ps {
		s := p.dial()
		s.expect(proto.EphemeralOnLocalSession, createAs(proto.Ephemeral, "/e"))
		s.expect(proto.EphemeralOnLocalSession, multiOf(create("/b", ""), createAs(proto.EphemeralSequential, "/e")))
		if last++; s.do(setData("/a", "x")).Zxid != last {
			t.Fatalf("server %d used a zxid for something other than the write", i+1)
		}
		ps[(i+1)%len(ps)].expectExpired(s.Resume())
		s.do(pingRequest)
		resumed := p.dialWith(s.Resume())
		s.expectHangUp()
		resumed.expectData("/a", "x")
		resumed.do(closeRequest)
		resumed.expectHangUp()
		p.expectExpired(s.Resume())
	}
	if global, local := leader.gauge("global_sessions"), leader.gauge("local_sessions"); global != 0 || local != 1 {
		t.Fatalf("the leader has %d global sessions and %d local, want 0 and 1", global, local)
	}
}

func TestAnEphemeralMakesALocalSessionGlobal(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 1, settings{"localSessionsEnabled": "true", "localSessionsUpgradingEnabled": "true"}).start()
	for i, p := range ps {
		s := p.dial()
		s.send(create("/a", ""), multiOf(createAs(proto.Ephemeral, "/a/e")), createAs(proto.Ephemeral, "/e"), getData("/a/e"))
		for range 3 {
			s.next(proto.OK)
		}
		if owner := s.next(proto.OK).Stat.EphemeralOwner; owner != s.Handshake.Session {
			t.Fatalf("the owner is %#x, want %#x", owner, s.Handshake.Session)
		}
		moved := ps[(i+1)%len(ps)].dialWith(s.Resume())
		moved.do(closeRequest)
		after := p.dial()
		after.do(deleteNode("/a"))
		after.expect(proto.NoNode, getData("/e"))
		p.expectExpired(s.Resume())
	}
}

func TestALocalSessionEnds(t *testing.T) {
	t.Parallel()
	_, follower, _ := startTrio(t, settings{"localSessionsEnabled": "true"})
	silent, expired := follower.dialWith(proto.ConnectRequest{TimeoutMs: 500}), follower.dial()
	if err := follower.ExpireSession(expired.Handshake.Session); err != nil {
		t.Fatal(err)
	}
	for _, s := range []session{silent, expired} {
		s.expectHangUp()
		follower.expectExpired(s.Resume())
	}
}

func TestAnEndedSessionIsNotTakenForALocalOne(t *testing.T) {
	t.Parallel()
	leader, follower, _ := startTrio(t, settings{"localSessionsEnabled": "true", "localSessionsUpgradingEnabled": "true"})
	holder := follower.dial()
	holder.do(createAs(proto.Ephemeral, "/lock"))
	// The follower applies nothing while its log is held, and so keeps the connection.
	other := leader.dial()
	release := follower.tap.holdSync(other, create("/a", "kept"))
	before := other.next(proto.OK).Zxid
	if err := leader.ExpireSession(holder.Handshake.Session); err != nil {
		t.Fatal(err)
	}
	holder.send(setData("/a", "late"))
	testkit.Await(t, "the late write's transaction", func() error {
		if other.do(getData("/a")).Zxid < before+2 {
			return errors.New("it has not come")
		}
		return nil
	})
	release()
	other.expectData("/a", "kept")
}
