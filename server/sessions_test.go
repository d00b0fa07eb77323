package server_test

import (
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/server"
	"github.com/paddock-zk/paddock/snapshot"
)

func TestSessionTimeoutIsNegotiated(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		settings settings
		granted  map[int32]int32 // By what is asked.
	}{
		{settings{"tickTime": "5000"}, map[int32]int32{-1: 10_000, 0: 10_000, 12_345: 12_345, math.MaxInt32: 100_000}},
		{settings{"minSessionTimeout": "7000", "maxSessionTimeout": "8000"}, map[int32]int32{6999: 7000, 8001: 8000}},
	} {
		m := newMachine(t, c.settings).start()
		resumed := m.dial().Resume()
		for asked, want := range c.granted {
			resumed.TimeoutMs = asked
			for _, hello := range []proto.ConnectRequest{{TimeoutMs: asked}, resumed} {
				if got := m.dialWith(hello).Handshake.TimeoutMs; got != want {
					t.Errorf("%v: session %#x asked for %d ms and got %d, want %d", c.settings, hello.Session, asked, got, want)
				}
			}
		}
	}
}

func TestSilentSessionExpiresWhileOneThatPingsLives(t *testing.T) {
	t.Parallel()
	const timeout = 1500 * time.Millisecond
	m := newMachine(t, settings{"tickTime": "100", "forceSync": "no"}).start()
	hello := proto.ConnectRequest{TimeoutMs: int32(timeout.Milliseconds())}
	pinging := m.dialWith(hello)
	pinging.expectSilence()
	pinging.expectSilence() // Without pings, it would now expire a tick before the other.
	silent, began := m.dialWith(hello), time.Now()
	silent.do(createAs(proto.Ephemeral, "/lock"))
	pinging.do(watchData("/lock"))

	testkit.Await(t, "the ephemeral to go", func() error {
		if pinging.do(pingRequest); len(pinging.Events()) == 0 {
			return errors.New("no event")
		}
		return nil
	})
	if waited := time.Since(began); waited < timeout {
		t.Errorf("expired after only %s", waited)
	}
	silent.expectHangUp()
	m.expectExpired(silent.Resume())
	pinging.expect(proto.NoNode, getData("/lock"))
}

func TestResumedSessionKeepsItsEphemeralsAndLosesItsOldConnection(t *testing.T) {
	t.Parallel()
	m, tap := startTapped(t, nil)
	old := m.dial()
	release := tap.holdSync(old, createAs(proto.Ephemeral, "/lock"))
	resumed := m.socket()
	if _, err := resumed.Write(old.Resume().AppendFrame(nil)); err != nil {
		t.Fatal(err)
	}
	old.expectHangUp()

	// A read on the new connection must not overtake the old one's write.
	if err := resumed.SetReadDeadline(time.Now().Add(50 * time.Millisecond)); err != nil {
		t.Fatal(err)
	}
	if _, err := resumed.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %v, want no welcome while the session's write is in flight", err)
	}
	release()
	if err := resumed.SetReadDeadline(time.Now().Add(testkit.Patience)); err != nil {
		t.Fatal(err)
	}
	if _, err := resumed.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}

	s := m.dialWith(old.Resume())
	if owner := s.do(getData("/lock")).Stat.EphemeralOwner; s.Handshake != old.Handshake || owner != old.Handshake.Session {
		t.Errorf("resumed %+v as %+v, and the owner is %d", old.Handshake, s.Handshake, owner)
	}
}

func TestWrongPasswordNeitherResumesNorEndsASession(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	s, other := m.dial(), m.dial()
	s.do(createAs(proto.Ephemeral, "/lock"))
	right := s.Resume()
	for _, password := range [][]byte{nil, right.Password[:8], other.Resume().Password} {
		m.expectExpired(proto.ConnectRequest{Session: right.Session, Password: password})
	}
	m.dialWith(right).do(getData("/lock"))
}

func TestClientThatHasSeenALaterZxidIsTurnedAway(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	s := m.dial()
	hello := s.Resume()
	hello.LastZxidSeen = s.do(create("/a", "")).Zxid + 1
	expectDropped(t, m.socket(), hello.AppendFrame(nil))
	m.awaitLog("restart the client")
	hello.LastZxidSeen--
	m.dialWith(hello).do(getData("/a"))
}

func TestExpireSessionReturnsOnceTheEphemeralsAreGone(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	owner, watcher := m.dial(), m.dial()
	owner.do(createAs(proto.Ephemeral, "/lock"))
	watcher.do(watchData("/lock"))
	if err := m.ExpireSession(owner.Handshake.Session); err != nil {
		t.Fatal(err)
	}
	watcher.expect(proto.NoNode, getData("/lock"))
	watcher.expectEvent(proto.NodeDeleted, "/lock")
	owner.expectHangUp()
	m.expectExpired(owner.Resume())
	if err := m.ExpireSession(owner.Handshake.Session); !errors.Is(err, server.ErrNoSession) {
		t.Errorf("the second time returned %v, want %v", err, server.ErrNoSession)
	}
	if m.stop(); m.ExpireSession(watcher.Handshake.Session) == nil {
		t.Error("a stopped server claims to have expired a session")
	}
}

func TestEphemeralsInFlightGoWithTheirSession(t *testing.T) {
	t.Parallel()
	m := newMachine(t, nil).start()
	for range 20 {
		s := m.dial()
		s.stream(slices.Repeat([]proto.Request{createAs(proto.EphemeralSequential, "/e")}, 500))
		s.next(proto.OK)
		if err := m.ExpireSession(s.Handshake.Session); err != nil {
			t.Fatal(err)
		}
	}
	m.stop()
	if got := m.start().gauge("ephemerals_count"); got != 0 {
		t.Errorf("%d ephemerals outlived their sessions", got)
	}
}

func TestEphemeralGoesIfItsOwnerDoesNotReturnAfterARestart(t *testing.T) {
	t.Parallel()
	m := newMachine(t, settings{"tickTime": "100", "maxSessionTimeout": "60000", "forceSync": "no"}).start()
	m.dialWith(proto.ConnectRequest{TimeoutMs: 1500}).do(createAs(proto.Ephemeral, "/lock"))
	m.stop()
	watcher := m.start().dial()
	watcher.do(watchData("/lock"))
	watcher.expectEvent(proto.NodeDeleted, "/lock")
}

// plantSnapshot gives a new machine a history that ends at last.
func (m *machine) plantSnapshot(last int64, nodes ...snapshot.Node) {
	m.t.Helper()
	dir := filepath.Join(m.config.DataDir, "version-2")
	nodes = append([]snapshot.Node{{ACL: snapshot.OpenACL}}, nodes...)
	err := errors.Join(vfs.Disk(vfs.OS).MakeDirs(dir), vfs.WriteAtomically(vfs.OS(dir), snapshot.Name(last, snapshot.Plain), func(w io.Writer) error {
		return snapshot.Write(w, snapshot.Plain, snapshot.Header{}, slices.Values(nodes), snapshot.Trailer{Zxid: last})
	}))
	if err != nil {
		m.t.Fatal(err)
	}
}

func TestEphemeralWhoseSessionIsLostGoesAndCannotBeClaimed(t *testing.T) {
	t.Parallel()
	lost := newMachine(t, nil).start().dial().Resume()
	m := newMachine(t, nil)
	m.plantSnapshot(1, snapshot.Node{Path: "/lock", ACL: snapshot.OpenACL, Stat: snapshot.Stat{Czxid: 1, Owner: lost.Session}})
	m.start().expectExpired(lost)
	m.awaitGauge("ephemerals_count", 0, 0)
	m.dial().expect(proto.NoNode, getData("/lock"))
}

func TestSpentZxidCounterOpensTheNextEpoch(t *testing.T) {
	t.Parallel()
	const each = 25
	m := newMachine(t, nil)
	m.config.Bucket = dirstore.Open(t.TempDir())
	m.plantSnapshot(zxid.Make(3, math.MaxUint32-50))
	m.start()
	sessions := []session{m.dial(), m.dial(), m.dial(), m.dial()}
	for _, s := range sessions {
		s.send(slices.Repeat([]proto.Request{createAs(proto.PersistentSequential, "/n")}, each)...)
	}
	epochs := map[int64]int{}
	for _, s := range slices.Repeat(sessions, each) {
		epochs[zxid.Epoch(s.next(proto.OK).Zxid)]++
	}
	if epochs[3] == 0 || epochs[4] == 0 || len(epochs) != 2 {
		t.Fatalf("writes by epoch: %v, want some in 3 and the rest in 4", epochs)
	}

	want := len(sessions)*each + 1
	m.stop()
	if got := len(m.start().dialWith(sessions[0].Resume()).tree()); got != want {
		t.Errorf("%d znodes after a restart, want %d", got, want)
	}
	m.stop()
	m.config.DataDir = t.TempDir()
	if got := len(m.start().dial().tree()); got != want {
		t.Errorf("%d znodes after a restore, want %d", got, want)
	}
}
