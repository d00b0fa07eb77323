package zab

import (
	"errors"
	"testing"
	"time"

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
