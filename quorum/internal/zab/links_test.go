package zab

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// These tests are about what is delayed on one link while its learner, or its session, goes on over another.

// admit brings an empty learner up to date in epoch 1.
func (r *rig) admit(accept func(LearnerLink), info wire.Info) *remote {
	m := r.newRemote()
	accept(m)
	m.sends(wire.AppendInfo(nil, info))
	m.sends(wire.AppendAckEpoch(nil, 0, 0))
	m.says("ACK 1:0")
	return m
}

var revalidation = wire.AppendSessions(nil, wire.Revalidate, wire.None, ensemble.Session{ID: 1})

func TestALeaderTellsAMasterAndEachLinkToItsObserversApart(t *testing.T) {
	master := newRig(t, "0:0")
	master.peer.cfg.ObserverMasterPort = masterPort
	upstream := master.servePaddock()
	upstream.sent = nil
	master.term.Forward(ensemble.Request{Session: 1, Op: int32(proto.OpSetData)})
	for range 2 { // It dials again.
		observer := master.admit(master.peer.AcceptObserver, wire.Info{ID: 4, Observer: true, Trailer: handsOver})
		observer.sends(request(proto.OpSetData, 1, 0))
		observer.sends(revalidation)
	}
	master.term.Flush()

	leader := newRig(t, "0:0")
	leader.leadPaddocks(2)[0].sends(upstream.sent)
	if o := leader.origins; len(o) != 5 || o[1] != o[2] || o[3] != o[4] || o[1].Succeeds(o[0]) || o[3].Succeeds(o[0]) || o[1].Succeeds(o[3]) {
		t.Errorf("the origins are %v", o)
	}
}

func TestALeaderTellsALearnersLinkFromItsEarlierOne(t *testing.T) {
	r := newRig(t, "0:0")
	r.leadPaddocks(2)
	old := r.admit(r.peer.Accept, wire.Info{ID: 3, Observer: true, Trailer: handsOver}) // The leader keeps it, as observers can share an id.
	old.sends(revalidation)
	r.admit(r.peer.Accept, wire.Info{ID: 3, Trailer: handsOver}).sends(request(proto.OpSetData, 1, 0))
	old.sends(request(proto.OpSetData, 1, 0))
	if o := r.origins; len(o) != 3 || !o[1].Succeeds(o[0]) || o[2].Succeeds(o[1]) {
		t.Errorf("the origins are %v", o)
	}
}

func TestALeaderTellsObserversThatShareAnIDApart(t *testing.T) {
	r := newRig(t, "0:0")
	r.leadPaddocks(2)
	info := wire.Info{ID: 9, Observer: true}
	joined, left := r.admit(r.peer.Accept, info), r.admit(r.peer.Accept, info)
	joined.sends(revalidation)
	left.sends(request(proto.OpSetData, 1, 0))
	r.admit(r.peer.Accept, wire.Info{ID: 3})
	joined.sends(request(proto.OpSetData, 1, 0))
	if o := r.origins; len(o) != 3 || o[1].Succeeds(o[0]) || !o[2].Succeeds(o[0]) {
		t.Errorf("the origins are %v", o)
	}
}

func TestUnderAnApacheLeaderAMasterRelaysNothingFromAnObserversOldLink(t *testing.T) {
	r := newRig(t, "0:0")
	r.peer.cfg.ObserverMasterPort = masterPort
	leader := r.serve()
	info := wire.Info{ID: 4, Observer: true, Trailer: handsOver}
	old := r.admit(r.peer.AcceptObserver, info)
	r.admit(r.peer.AcceptObserver, info).sends(revalidation)
	old.sends(request(proto.OpSetData, 1, 0))
	leader.want("REVALIDATE none")
}

func TestAGreetingThatLingersOnAnOldLinkDoesNotEndTheNewOne(t *testing.T) {
	r := newRig(t, "0:0")
	old := r.newRemote()
	r.peer.Accept(old)
	follower := r.lead()
	old.sends(wire.AppendInfo(nil, wire.Info{ID: 2}))
	follower.want("")
	old.want("close")
	r.wantInTerm(true)
}
