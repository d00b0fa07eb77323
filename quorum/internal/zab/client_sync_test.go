package zab

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

var syncPacket = wire.AppendRequest(nil, ensemble.Request{Op: int32(proto.OpSync)})

func (r *rig) Synced() { r.note("synced") }

func (r *rig) sync() {
	r.term.Sync(7, true)
	r.term.Flush()
	r.settle()
}

func (r *rig) growToFive() {
	r.peer.cfg.Members = append(r.peer.cfg.Members, ensemble.Member{ID: 4}, ensemble.Member{ID: 5})
}

// leadFive leads five voters in epoch 1, and returns the two that follow.
func (r *rig) leadFive() (a, b *remote) {
	r.growToFive()
	r.peer.Begin(1, false)
	a, b = r.call(wire.AppendInfo(nil, wire.Info{ID: 2})), r.join(wire.Info{ID: 3}, "0:0")
	a.sends(wire.AppendAckEpoch(nil, 0, 0))
	a.says("ACK 1:0")
	b.says("ACK 1:0")
	a.skip()
	b.skip()
	r.skip()
	return a, b
}

func TestSyncsWaitForAPingThatWasSentAfterThemAndShareIt(t *testing.T) {
	r := newRig(t, "0:0")
	follower := r.lead()
	r.sync()
	r.sync()
	r.sync()
	follower.want("PING 0:1")
	follower.says("PING 0:2") // It was never sent.
	r.want("")

	follower.says("PING 0:1")
	r.want("synced")
	follower.want("PING 0:2")
	follower.says("PING 0:1")
	r.want("")
	follower.says("PING 0:2")
	r.want("synced, synced")
	follower.want("")
}

func TestAnAckOfAnEarlierProposalConfirmsNoSync(t *testing.T) {
	r := newRig(t, "0:0")
	follower := r.lead()
	r.propose("1:1")
	r.sync()
	follower.says("ACK 1:1")
	r.want("apply 1:1")
	follower.says("PING 0:1")
	r.want("synced")
}

func TestAFollowersSyncCountsAsItsOwnConfirmation(t *testing.T) {
	r := newRig(t, "0:0")
	follower := r.lead()
	follower.sends(syncPacket)
	follower.want("SYNC 0:0")

	a, b := newRig(t, "0:0").leadFive()
	a.sends(syncPacket)
	a.says("PING 0:1")
	a.want("PING 0:1")
	b.says("PING 0:1")
	a.want("SYNC 0:0")
}

func TestAnObserverConfirmsNothing(t *testing.T) {
	r := newRig(t, "0:0")
	follower := r.lead()
	observer := r.join(wire.Info{ID: 9, Observer: true}, "0:0")
	observer.says("ACK 1:0")
	observer.skip()
	observer.sends(syncPacket)
	observer.says("PING 0:1")
	observer.want("")
	follower.says("PING 0:1")
	observer.want("SYNC 0:0")
}

func TestASyncIsAnsweredBeforeTheCommitOfALaterWrite(t *testing.T) {
	r := newRig(t, "0:0")
	a, b := r.leadFive()
	r.propose("1:1")
	a.sends(syncPacket)
	r.propose("1:2")
	a.says("ACK 1:2")
	b.says("ACK 1:2")
	a.want("PROPOSAL 1:1, PING 0:1, PROPOSAL 1:2, COMMIT 1:1, SYNC 0:0, COMMIT 1:2")
}

func TestTheHeartbeatConfirmsASyncWhoseRoundWasLost(t *testing.T) {
	r := newRig(t, "0:0")
	first := r.lead()
	second := r.join(wire.Info{ID: 3}, "0:0")
	r.sync()
	r.peer.Lost(first, nil)
	second.says("ACK 1:0")
	r.peer.Advance(r.peer.Deadline())
	r.peer.Poll()
	r.want("")
	second.says("PING 0:2")
	r.want("synced")
}

func TestALearnerSendsAWriteAheadOfSyncsThatItsLeaderWouldNotConfirm(t *testing.T) {
	for name, c := range map[string]struct {
		five, paddock, confirm bool
		requests               string
	}{
		"Apache leads five":               {five: true, confirm: true, requests: "REQUEST none, REQUEST none, REQUEST none"},
		"Paddock leads five":              {five: true, paddock: true, confirm: true, requests: "REQUEST none, REQUEST none"},
		"the two make a quorum":           {confirm: true, requests: "REQUEST none, REQUEST none"},
		"the server waits only for order": {five: true, requests: "REQUEST none, REQUEST none"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, "0:0 1:1")
			if c.five {
				r.growToFive()
			}
			r.peer.Begin(2, false)
			r.dialled.sends(wire.AppendLeaderInfo(nil, 2, wire.Trailer{Paddock: c.paddock}, 0))
			r.dialled.says("DIFF 1:1, NEWLEADER 2:0")
			r.dialled.says("UPTODATE none")
			for range 2 {
				r.dialled.skip()
				r.term.Sync(7, c.confirm)
				r.term.Sync(8, c.confirm)
				r.term.Flush()
				r.dialled.want(c.requests)
			}
		})
	}
}
