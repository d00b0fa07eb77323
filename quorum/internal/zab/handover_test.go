package zab

import (
	"errors"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

var handsOver = wire.Trailer{Paddock: true, HandsOver: true}

// leadPaddocks begins epoch 1 with these followers.
func (r *rig) leadPaddocks(ids ...int64) (followers []*remote) {
	r.peer.Begin(1, false)
	for _, id := range ids {
		m := r.join(wire.Info{ID: id, Trailer: handsOver}, "0:0")
		m.says("ACK 1:0")
		followers = append(followers, m)
	}
	return followers
}

// echo answers the leader's last ping.
func (m *remote) echo() {
	m.sends(wire.AppendSessions(nil, wire.Ping, m.rig.peer.leader.pings))
}

// servePaddock is serve, under a leader that hands over.
func (r *rig) servePaddock() *remote {
	r.peer.Begin(2, false)
	r.dialled.sends(wire.AppendLeaderInfo(nil, 1, handsOver, 0))
	r.dialled.says("DIFF 0:0, NEWLEADER 1:0")
	r.dialled.says("UPTODATE none")
	return r.dialled
}

func TestTheLeadIsHandedOnlyToAFollowerThatAnswers(t *testing.T) {
	r := newRig(t, "0:0")
	followers := r.leadPaddocks(2, 3)
	if err := r.peer.HandOver(2); err != nil {
		t.Fatal(err)
	}
	r.wantInTerm(true)
	for range 2 {
		r.beat(1)
		followers[1].echo()
	}
	if r.peer.HandOver(2) == nil {
		t.Error("a follower that has missed a ping is in step")
	}
	if err := r.peer.HandOver(ensemble.AnyVoter); err != nil {
		t.Fatal(err)
	}
	followers[1].echo()
	if id, _ := r.peer.TakeSuccessor(); id != 3 {
		t.Errorf("the successor is %d", id)
	}
}

// To hear a leader proves nothing of the sessions, unless that leader hears the follower and a quorum.
func TestAFollowerIsOutOfTouchForAsLongAsItsLeaderHearsNoRenewal(t *testing.T) {
	const beats = 8
	for name, c := range map[string]struct{ hearsIt, hearsOther bool }{"in touch": {true, true}, "unheard": {false, true}, "no quorum": {true, false}} {
		leader, follower := newRig(t, "0:0"), newRig(t, "0:0")
		leader.peer.cfg.Members = append(leader.peer.cfg.Members, ensemble.Member{ID: 4}, ensemble.Member{ID: 5})
		leader.peer.Begin(1, false)
		var links []*remote
		for id := range int64(3) {
			links = append(links, leader.call(wire.AppendInfo(nil, wire.Info{ID: id + 2, Trailer: handsOver})))
		}
		for _, answer := range [][]byte{wire.AppendAckEpoch(nil, 0, 0), wire.Append(nil, wire.Ack, parse("1:0"), nil)} {
			for _, link := range links {
				link.sends(answer)
			}
		}
		upstream := follower.servePaddock()
		for range beats {
			links[0].sent = nil
			leader.beat(1)
			follower.beat(1)
			upstream.sends(links[0].sent)
			for i, link := range links {
				if i == 0 && c.hearsIt || i > 0 && c.hearsOther {
					link.echo()
				}
			}
		}
		follower.peer.End(errors.New("the link is lost"))
		follower.settle()
		if isLong := follower.silence >= (beats-1)*time.Second/beatsPerTick; isLong == (c.hearsIt && c.hearsOther) {
			t.Errorf("%s: it was out of touch for %v", name, follower.silence)
		}
	}
}

func TestTheTimeThatATermTakesToEndCountsAsSilence(t *testing.T) {
	r := newRig(t, "0:0")
	leader := r.servePaddock()
	r.isReplicaBusy = true
	leader.says("PROPOSAL 1:1, COMMIT 1:1")
	r.peer.End(errors.New("the link is lost"))
	r.stall(time.Minute)
	r.isReplicaBusy = false
	if r.settle(); r.silence != time.Minute {
		t.Errorf("it was out of touch for %v", r.silence)
	}
}

// Otherwise a write that lingers on one of them could follow those that its session has since made on another.
func TestALeaderTellsAMasterAndEachLinkToItsObserversApart(t *testing.T) {
	master := newRig(t, "0:0")
	master.peer.cfg.ObserverMasterPort = masterPort
	upstream := master.servePaddock()
	upstream.sent = nil
	master.term.Forward(ensemble.Request{Session: 1, Op: int32(proto.OpSetData)})
	for _, id := range []int64{4, 4} { // It dials again.
		observer := master.newRemote()
		master.peer.AcceptObserver(observer)
		observer.sends(wire.AppendInfo(nil, wire.Info{ID: id, Observer: true, Trailer: handsOver}))
		observer.sends(wire.AppendAckEpoch(nil, 0, 0))
		observer.says("ACK 1:0")
		observer.sends(request(proto.OpSetData, 1, 0))
		observer.sends(wire.AppendSessions(nil, wire.Revalidate, wire.None, ensemble.Session{ID: 1}))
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
	var links []*remote
	for _, isObserver := range []bool{true, false} { // The leader keeps the first, as observers can share an id.
		link := r.newRemote()
		r.peer.Accept(link)
		link.sends(wire.AppendInfo(nil, wire.Info{ID: 3, Observer: isObserver, Trailer: handsOver}))
		link.sends(wire.AppendAckEpoch(nil, 0, 0))
		link.says("ACK 1:0")
		links = append(links, link)
	}
	links[1].sends(request(proto.OpSetData, 1, 0))
	links[0].sends(request(proto.OpSetData, 1, 0))
	if o := r.origins; len(o) != 2 || !o[0].Succeeds(o[1]) || o[1].Succeeds(o[0]) {
		t.Errorf("the origins are %v", o)
	}
}
