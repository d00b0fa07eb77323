package server_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

var (
	readOnlyMode  = settings{"readonlymode.enabled": "true"}
	readOnlyHello = proto.ConnectRequest{TimeoutMs: 3_600_000, HasReadOnly: true, ReadOnly: true}
)

func (p *peer) dialReadOnly() session {
	p.t.Helper()
	testkit.Await(p.t, "read-only mode", func() error {
		if answer := p.word("isro"); answer != "ro" {
			return fmt.Errorf("isro says %q", answer)
		}
		return nil
	})
	s := p.dialWith(readOnlyHello)
	if !s.Handshake.ReadOnly {
		p.t.Fatal("the welcome does not say read-only")
	}
	return s
}

func TestAMemberWithoutALeaderServesReads(t *testing.T) {
	t.Parallel()
	leader, a, b := startTrio(t, readOnlyMode)
	global := a.dialWith(readOnlyHello)
	last := global.do(create("/a", "kept")).Zxid
	if global.Handshake.ReadOnly {
		t.Fatal("a follower says that it is read-only")
	}
	peers{b, leader}.stop()

	s := a.dialReadOnly()
	s.send(getData("/a"), setData("/a", "x"), syncRequest, multiOf(), createAs(proto.Ephemeral, "/e"), watchData("/a"))
	for _, code := range []proto.Code{proto.OK, proto.NotReadOnly, proto.NotReadOnly, proto.NotReadOnly, proto.NotReadOnly, proto.OK} {
		s.next(code)
	}
	if answer := a.word("srvr"); !strings.Contains(answer, "Mode: read-only\n") {
		t.Fatalf("srvr says %q", answer)
	}
	if err := a.ExpireSession(global.Handshake.Session); !errors.Is(err, server.ErrNotServing) {
		t.Fatalf("expiring a global session: got %v", err)
	}
	resume, ahead := readOnlyHello, readOnlyHello
	resume.Session, resume.Password, ahead.LastZxidSeen = global.Handshake.Session, global.Handshake.Password[:], last+1
	for _, hello := range []proto.ConnectRequest{{TimeoutMs: 1000}, resume, ahead} {
		a.expectTurnedAway(hello)
	}
	a.dialReadOnly().do(closeRequest)

	peers{leader}.start()
	s.expectHangUp()
	peers{leader, a}.roles()
	a.dialWith(resume).do(setData("/a", "again"))
}

func TestReadOnlyModeHidesWhatNoQuorumCommitted(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 2, 0, readOnlyMode).start()
	leader, followers := ps.roles()
	s := leader.dial()
	s.do(create("/a", "committed"))
	peers{leader, followers[0]}.agree()
	// The leader logs the write, and its follower fails before it acknowledges that.
	release := followers[0].tap.holdSync(s, setData("/a", "proposed"))
	followers[0].tap.failSync.Store(true)
	release()
	leader.awaitNotServing()
	leader.stop()
	<-followers[0].Done()

	leader.start()
	leader.dialReadOnly().expectData("/a", "committed")
	peers{followers[0]}.start()
	ps.roles()
	leader.dial().expectData("/a", "proposed")
}

func TestALaterTimelineEndsReadOnlyMode(t *testing.T) {
	t.Parallel()
	ps, b, _ := newStoppedEnsemble(t)
	ps.set("readonlymode.enabled", "true").start()
	p := ps[0]
	p.dial().do(create("/late", ""))
	ps.stop()
	p.start()
	s := p.dialReadOnly()
	b.operatorRestores(1, 2, 3)
	s.expectHangUp()
	p.awaitLog("timeline is being replaced")
	p.expectTurnedAway(readOnlyHello)
}

func TestReadOnlyModeNeedsADiskThatHasServed(t *testing.T) {
	t.Parallel()
	for reason, spoil := range map[string]func(*peer) error{
		"has yet to be synced": func(p *peer) error { return os.RemoveAll(p.config.DataDir + "/version-2") },
		"cannot tell what was committed": func(p *peer) error { // As if Apache had written here.
			p.versionDir().remove("paddock.synced")
			return os.Remove(p.config.DataDir + "/version-2/paddock.json")
		},
	} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			ps := newEnsemble(t, 2, 0, readOnlyMode).start()
			p := ps[0]
			p.dial().do(create("/a", ""))
			ps.stop()
			if err := spoil(p); err != nil {
				t.Fatal(err)
			}
			p.start().awaitLog(reason)
			p.expectTurnedAway(readOnlyHello)
		})
	}
}
