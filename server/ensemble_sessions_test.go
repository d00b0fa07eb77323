package server_test

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server"
)

// redial resumes a session once the member serves.
func (p *peer) redial(hello proto.ConnectRequest) (s session) {
	p.t.Helper()
	testkit.Await(p.t, "the session", func() error {
		conn, err := client.Dial(p.t.Context(), p.Addr(), hello)
		if errors.Is(err, client.ErrSessionExpired) {
			p.t.Fatal(err)
		}
		s = session{conn, p.t}
		return err
	})
	p.t.Cleanup(func() { s.Close() })
	return s
}

func rewatch(since int64, path string) proto.Request {
	return proto.Request{Op: proto.OpSetWatches, Watches: &proto.Watches{SinceZxid: since, Data: []string{path}}}
}

func TestEphemeralGoesOnAFollowerThatWasCutOffAsItsSessionClosed(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, nil)
	cutOff := all[0]
	links := []*proxy{all[:1].reachThroughProxies(all[1]), all[:1].reachThroughProxies(all[2])}
	leader, _ := all.start().roles()
	owner, near, far := leader.dial(), all[1].dial(), cutOff.dial()
	created := owner.do(createAs(proto.Ephemeral, "/lock")).Zxid
	for _, s := range []session{near, far} {
		s.do(syncRequest)
		s.do(watchData("/lock"))
	}
	for _, link := range links {
		link.cut(true)
	}
	owner.do(proto.Request{Op: proto.OpCloseSession})
	near.expectEvent(proto.NodeDeleted, "/lock")
	cutOff.awaitNotServing()
	for _, link := range links {
		link.cut(false)
	}
	far.expectEvent(proto.NodeDeleted, "/lock")
	far = cutOff.redial(far.Resume())
	far.do(rewatch(created, "/lock"))
	far.expectEvent(proto.NodeDeleted, "/lock")
	if _, isThere := all.agree()["/lock"]; isThere {
		t.Error("the ephemeral outlived its session")
	}
}

func TestEphemeralGoesOnEveryMemberIfItsOwnerMissesAFullRestart(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 3, 0, settings{"forceSync": "no"}).start()
	created := all[0].dialWith(proto.ConnectRequest{TimeoutMs: 1500}).do(createAs(proto.Ephemeral, "/lock")).Zxid
	all.stop()
	all.start().roles()
	var watchers []session
	for _, p := range all {
		s := p.dial()
		s.do(rewatch(created, "/lock"))
		watchers = append(watchers, s)
	}
	for _, s := range watchers {
		s.expectEvent(proto.NodeDeleted, "/lock")
		s.expect(proto.NoNode, getData("/lock"))
	}
}

func TestSessionThatReturnsToAnotherMemberHearsOnceOfWhatItMissed(t *testing.T) {
	t.Parallel()
	leader, first, second := startTrio(t, nil)
	s, writer := first.dial(), leader.dial()
	s.do(createAs(proto.Ephemeral, "/lock"))
	since := s.do(create("/a", "")).Zxid
	for _, watch := range []proto.Request{
		watchData("/a"), {Op: proto.OpGetChildren, Path: "/a", Watch: true}, watchTree("/a/b"),
		{Op: proto.OpAddWatch, Path: "/lock", WatchKind: proto.AddPersistent},
	} {
		s.do(watch)
	}
	s.expect(proto.NoNode, proto.Request{Op: proto.OpExists, Path: "/a/b", Watch: true})
	s.Close()
	first.awaitGauge("watch_count", 0, 0)
	for _, change := range []proto.Request{setData("/a", "one"), setData("/a", "two"), create("/a/b", ""), setData("/lock", "missed")} {
		writer.do(change)
	}

	s = second.redial(s.Resume())
	s.do(syncRequest)
	s.do(proto.Request{Op: proto.OpSetWatches2, Watches: &proto.Watches{
		SinceZxid: since, Data: []string{"/a"}, Exist: []string{"/a/b"}, Children: []string{"/a"},
		Recursive: []string{"/a/b"}, Persistent: []string{"/lock"},
	}})
	s.do(setData("/a", "unwatched"))
	deleted, changed := s.do(deleteNode("/a/b")).Zxid, s.do(setData("/lock", "seen")).Zxid
	if diff := cmp.Diff([]client.Event{
		{Type: proto.NodeDataChanged, Path: "/a", Zxid: -1},
		{Type: proto.NodeCreated, Path: "/a/b", Zxid: -1},
		{Type: proto.NodeChildrenChanged, Path: "/a", Zxid: -1},
		{Type: proto.NodeDeleted, Path: "/a/b", Zxid: deleted},
		{Type: proto.NodeDataChanged, Path: "/lock", Zxid: changed},
	}, s.Events()); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
	if owner := s.do(getData("/lock")).Stat.EphemeralOwner; owner != s.Handshake.Session {
		t.Errorf("the lock belongs to %#x", owner)
	}

	writer.do(syncRequest) // A follower may answer a write before the leader has applied it.
	writer.do(watchData("/lock"))
	brief := s.Resume()
	brief.TimeoutMs = 1
	// Each member that it has used may have yet to report it, with the timeout that it had there.
	for _, addr := range []string{first.Addr(), second.Addr()} {
		if conn, err := client.Dial(t.Context(), addr, brief); err == nil { // It may expire even as it connects.
			conn.Close()
		}
	}
	writer.expectEvent(proto.NodeDeleted, "/lock")
	first.dial().do(syncRequest)
	first.expectExpired(s.Resume())
	second.awaitGauge("watch_count", 0, 0)
}

func TestEnsembleWritesThroughTheEndOfAnEpoch(t *testing.T) {
	t.Parallel()
	// The limits outlast the test's patience, so the change of epoch may wait for neither.
	all := newEnsemble(t, 3, 0, settings{"forceSync": "no", "initLimit": "100000", "syncLimit": "100000"}).shipTo(newTestBucket(t))
	for _, p := range all {
		server.ShortenEpochs(&p.config, 100)
	}
	all.start()
	var sessions []session
	for i := range 9 {
		sessions = append(sessions, all[i%3].dial())
	}
	first := zxid.Epoch(sessions[0].do(createAs(proto.Ephemeral, "/lock")).Zxid)
	var acknowledged []string
	for inNextEpoch := 0; inNextEpoch < len(sessions); {
		for _, s := range sessions {
			_ = s.Send(createAs(proto.PersistentSequential, "/n")) // Receive fails too.
		}
		for i, s := range sessions {
			reply, err := s.Receive()
			if err != nil {
				sessions[i] = all[i%3].redial(s.Resume())
				continue
			}
			if acknowledged = append(acknowledged, reply.Path); zxid.Epoch(reply.Zxid) > first {
				inNextEpoch++
			}
		}
	}
	check := func(paths ...string) {
		t.Helper()
		tree := all.agree()
		for _, path := range paths {
			if _, kept := tree[path]; !kept {
				t.Fatalf("%q is lost", path)
			}
		}
	}
	leader, _ := all.roles()
	check(append(acknowledged, "/lock")...)
	leader.awaitShipped()
	all.stop()
	for _, p := range all {
		p.config.DataDir = t.TempDir()
	}
	all.start()
	check(acknowledged...)
}
