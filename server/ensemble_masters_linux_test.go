package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// withObserverMasters gives each member a loopback address of its own, as they
// share the port. Only Linux has so many by default.
func (ps peers) withObserverMasters() peers {
	for _, p := range ps {
		key := "server." + p.id()
		ps.set(key, strings.Replace(p.config.Settings[key], "127.0.0.1", "127.0.0."+p.id(), 1))
	}
	return ps.set("observerMasterPort", fmt.Sprint(testkit.ReservePort(ps[0].t)))
}

func (ps peers) masterOf(observer *peer) *peer {
	id := fmt.Sprint(observer.gauge("observer_master_id"))
	return ps[slices.IndexFunc(ps, func(p *peer) bool { return p.id() == id })]
}

func TestAnObserverLearnsFromAFollowerOverTLSAndSASL(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	stores := quorumStores(ca.Issue("peer", "127.0.0.1", "127.0.0.2", "127.0.0.3", "127.0.0.4"), ca)
	ps := newEnsemble(t, 3, 1, withSASL(t, stores)).withObserverMasters()
	for _, key := range []string{"sslQuorum", "quorum.auth.enableSasl", "quorum.auth.learnerRequireSasl", "quorum.auth.serverRequireSasl"} {
		ps.set(key, "true")
	}
	leader, followers := ps[:3].start().roles()
	leader.dial().do(create("/before", ""))
	observer := ps[3:].start()[0]
	master := ps.masterOf(observer)
	master.awaitGauge("synced_observers", 1, 1)
	leader.awaitGauge("synced_observers", 0, 0)

	s := observer.dialWith(proto.ConnectRequest{TimeoutMs: 1500})
	s.do(createAs(proto.Ephemeral, "/e"))
	for end := time.Now().Add(1800 * time.Millisecond); time.Now().Before(end); { // The session outlives its timeout.
		s.do(getData("/e"))
		time.Sleep(10 * time.Millisecond)
	}
	hello := s.Resume()
	hello.TimeoutMs = 3_600_000
	s = observer.dialWith(hello)
	ps.agree()

	master.stop()
	s.expectHangUp()
	rest := ps.without(master)
	if rest.roles(); ps.masterOf(observer) != followers.without(master)[0] {
		t.Fatalf("the observer has moved to server %s", ps.masterOf(observer).id())
	}
	observer.dialWith(hello).do(setData("/e", "moved"))
	rest.agree()
}

func TestAnObserverFallsBackOnTheLeader(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 2, 1, nil).withObserverMasters()
	for _, voter := range ps[:2] {
		delete(voter.config.Settings, "observerMasterPort")
	}
	if leader, _ := ps.start().roles(); ps.masterOf(ps[2]) != leader {
		t.Fatal("the observer does not learn from the leader")
	}
}
