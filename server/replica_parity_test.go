package server_test

import (
	"strings"
	"sync"
	"testing"
	"weak"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/ratequota"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server"
)

// This file checks that what a member offers its readers, a replica does too.

func TestReplicaChecksLoginsOverTLSAndReadsAnEncryptedBucket(t *testing.T) {
	t.Parallel()
	b, ca := newTestBucket(t), testkit.NewCA(t, "ca")
	key, _ := newAgeKey(t)
	shared := withSASL(t, securePort(ca, settings{"clientPort": "0", ageKey: key}))
	member := b.machine(shared).start()
	logins := map[string]func(*shippingMachine) session{
		"/sasl": func(m *shippingMachine) session { return m.dialAs("ann") },
		"/x509": func(m *shippingMachine) session { return dialTLS(t, m.SecureAddr(), ca.Issue("ann"), ca) },
		"/digest": func(m *shippingMachine) session {
			s := m.dial()
			s.do(proveDigest("ann"))
			return s
		},
	}
	replica := b.replica(shared).start()
	for path, logIn := range logins {
		logIn(member).do(createFor(path, "auth", ""))
	}
	member.awaitShipped()
	for own, logIn := range logins {
		s := logIn(replica)
		s.do(syncRequest)
		for path := range logins {
			s.expect(map[bool]proto.Code{true: proto.OK, false: proto.NoAuth}[path == own], getData(path))
		}
	}
	replica.dial().expectLogin(proto.AuthFailed, "ann", "a guess").expectHangUp()

	_, abandon := b.replica(nil).startWaiting(ageKey)
	abandon()
}

func TestReplicaSpeaksEveryFramingAndOffersKeepersReads(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member, replica := b.machine(nil).start(), b.replica(nil).start()
	writer := member.dial()
	writer.do(create("/a", ""))
	member.awaitShipped()
	for _, framing := range allFramings {
		c := replica.dialFramed(framing)
		c.do(1, syncRequest)
		c.do(2, watchData("/a"))
		writer.do(setData("/a", "new"))
		c.next(int64(proto.XidEvent))
	}
	replica.dialAsClickHouse().wantData(proto.KeeperFeaturesPath, readFlags)
}

func TestReplicaShowsTTLsAndContainersUntilTheLeaderTakesThem(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member := b.machine(settings{"extendedTypesEnabled": "true", "znode.container.checkIntervalMs": "5"}).start()
	writer, timed := member.dial(), createAs(proto.TTL, "/timed")
	timed.Op, timed.TTLMs = proto.OpCreateTTL, 3_600_000
	container := createAs(proto.Container, "/container")
	container.Op = proto.OpCreateContainer
	writer.do(multiOf(timed, container, create("/container/child", "")))
	s := b.replica(nil).start().dial()
	s.catchesUpWith(member)
	s.do(watchData("/container"))
	writer.do(deleteNode("/container/child"))
	s.expectEvent(proto.NodeDeleted, "/container")
	s.catchesUpWith(member)
}

func TestReplicaServesTheSampleOfEachFormat(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"bucket-v1", "bucket-v2"} {
		b := newSampleOf(t, format)
		b.remove("retired.json")
		replica := b.replica(settings{"bucket.maxStaleness": "0", "skipACL": "yes"}).start()
		s := replica.dial()
		s.do(syncRequest)
		if diff := cmp.Diff(sampleTreeOf(t, format), s.tree()); diff != "" {
			t.Errorf("%s differs:\n%s", format, diff)
		}
		replica.awaitMetric("zk_replica_state", "following")
	}
}

func TestPastTreeIsServedWithoutItsRateQuotas(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member := b.machine(withAdmin(nil)).start()
	root := member.dial()
	root.do(addAuthOf("digest", "root:pw"))
	root.do(create(ratequota.Path, `{"version":1,"quotas":[{"subject":"/","requests":1}]}`))
	member.awaitShipped()
	b.replica(nil).start().awaitMetric("zk_rate_quotas", "1")

	frozen := b.machine(nil)
	frozen.config.At = member.zxid().String()
	s := frozen.start().dial()
	for range 4 {
		s.do(getData("/"))
	}
	if waits := frozen.field("mntr", "zk_rate_quota_waits"); waits != "0" {
		t.Errorf("%s reads waited for a quota that nobody can lift", waits)
	}
}

func TestReplicaFreesItsTreeBeforeItLoadsAnother(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	member := b.machine(nil).start()
	for _, path := range []string{"/old", "/older"} {
		member.dial().do(create(path, strings.Repeat("x", 600_000)))
	}
	replica := b.replica(nil).start()
	replica.dial().catchesUpWith(member)
	member.stop()

	old := weak.Make(&server.ServedState(replica.Server).Data("/old")[0])
	reading := make(chan struct{})
	begin := sync.OnceFunc(func() { close(reading) })
	replica.link.inject(onBucketCall("get", "2/snapshots/", func(c bucketCall) error {
		begin()
		return replica.link.untilMended(c)
	}))
	b.machine(nil).start()
	if <-reading; old.Value() != nil {
		t.Error("it still has its old tree")
	}
	if _, metrics := fetch(t, replica.AdminAddr(), "/metrics"); !strings.Contains(metrics, `replica_state{value="loading"} 1`) {
		t.Error("it does not say that it is loading")
	}
}

// Curator moves to the servers that it finds there.
func TestReplicaNamesNoMemberInItsConfig(t *testing.T) {
	t.Parallel()
	b := newTestBucket(t)
	leader, followers := newEnsemble(t, 3, 0, reconfigurable).shipTo(b).start().roles()
	live := b.replica(nil).start()
	s := live.dial()
	s.do(watchData(tree.ConfigPath))
	leader.dial().do(reconfig(nil, followers[0].id()))
	s.expectEvent(proto.NodeDataChanged, tree.ConfigPath)
	frozen := b.machine(nil)
	frozen.config.At = live.zxid().String()
	for _, m := range []*shippingMachine{live, b.replica(nil).start(), frozen.start()} {
		m.dial().wantData(tree.ConfigPath, "")
	}
}
