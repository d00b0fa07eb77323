package server_test

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestReplacedLeaderAnswersNoSync(t *testing.T) {
	t.Parallel()
	all, quorumPorts := newEnsemble(t, 3, 0, nil), map[*peer]*proxy{}
	for _, p := range all {
		quorumPorts[p] = all.without(p).reachThroughProxies(p)
	}
	old, others := all.start().roles()
	reader := old.dial()
	reader.do(create("/a", "old"))
	reader.do(syncRequest)

	quorumPorts[old].strand()
	for _, p := range others {
		p.awaitLog("leaving the leader")
	}
	leader, _ := others.roles()
	leader.dial().do(setData("/a", "new"))

	reader.expectData("/a", "old") // Without a sync, a read may be stale.
	reader.send(syncRequest, getData("/a"))
	old.awaitGauge("pending_syncs", 1, 1)
	reader.expectSilence()

	quorumPorts[old].cut(true) // It joins the new leader, which confirms the sync.
	reader.next(proto.OK)
	if got := string(reader.next(proto.OK).Data); got != "new" {
		t.Errorf("after the sync, it reads %q", got)
	}
}
