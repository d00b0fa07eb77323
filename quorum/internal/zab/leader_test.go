package zab

import (
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

func (r *rig) call(encoded []byte) *remote {
	m := r.newRemote()
	r.peer.Accept(m)
	m.sends(encoded)
	return m
}

// join takes an Apache learner through discovery.
func (r *rig) join(info wire.Info, last string) *remote {
	m := r.call(wire.AppendInfo(nil, info))
	m.skip()
	m.sends(wire.AppendAckEpoch(nil, zxid.Epoch(parse(last)), parse(last)))
	return m
}

// lead begins the next epoch, and returns server 2, which follows.
func (r *rig) lead() *remote {
	r.peer.Begin(1, false)
	m := r.join(wire.Info{ID: 2}, show(r.peer.history.last))
	m.says("ACK " + show(zxid.Make(r.peer.currentEpoch, 0)))
	m.skip()
	r.skip()
	return m
}

func (r *rig) propose(zxids ...string) {
	for _, z := range zxids {
		r.term.Append(ensemble.Entry{Zxid: parse(z)})
	}
	r.term.Flush()
	r.settle()
	r.skip()
}

func TestApacheIsTruncatedOnlyWhereItsLogMustHoldTheZxid(t *testing.T) {
	for last, want := range map[string]string{
		"3:2": "DIFF 3:2",
		"3:1": "DIFF 3:2, PROPOSAL 3:2, COMMIT 3:2",
		"3:0": "DIFF 3:2, PROPOSAL 3:1, COMMIT 3:1, PROPOSAL 3:2, COMMIT 3:2",
		"4:0": "DIFF 3:2",
		"3:5": "TRUNC 3:2",
		"1:3": "SNAP 3:2",
		"1:6": "SNAP 3:2",
		"2:1": "SNAP 3:2",
	} {
		t.Run(last, func(t *testing.T) {
			r := newRig(t, "1:4 1:5 3:1 3:2")
			r.lead()
			r.join(wire.Info{ID: 3}, last).want(want + ", NEWLEADER 4:0")
		})
	}
}

func TestProposalsInFlightFollowNewLeaderAndAreKeptFromObservers(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	first := r.lead()
	r.propose("2:1", "2:2")
	first.says("ACK 2:1")
	follower, observer := r.join(wire.Info{ID: 3}, "1:1"), r.join(wire.Info{ID: 9, Observer: true}, "1:1")
	follower.want("DIFF 2:1, PROPOSAL 2:1, COMMIT 2:1, NEWLEADER 2:0, PROPOSAL 2:2")
	observer.want("DIFF 2:1, PROPOSAL 2:1, COMMIT 2:1, NEWLEADER 2:0")
	first.says("ACK 2:2")
	follower.want("COMMIT 2:2")
	observer.want("INFORM 2:2")
}

func TestAcksOfADiffAreNotTheAckOfNewLeader(t *testing.T) {
	r := newRig(t, "0:0 1:1 1:2")
	r.peer.Begin(1, false)
	follower := r.join(wire.Info{ID: 2}, "1:1")
	follower.skip()
	follower.says("ACK 1:2")
	r.want("epochs 2 1, epochs 2 2")
	follower.says("ACK 2:0")
	r.want("serve")
	follower.says("ACK 2:0, ACK 1:2")
	follower.want("UPTODATE none")
}

func TestEachProposalGetsItsOwnCommit(t *testing.T) {
	r := newRig(t, "0:0")
	follower := r.lead()
	r.propose("1:1", "1:2")
	follower.says("ACK 1:1, ACK 1:2")
	follower.want("PROPOSAL 1:1, PROPOSAL 1:2, COMMIT 1:1, COMMIT 1:2")
}

func TestAFollowerThatTheListLacksIsServedButNotCounted(t *testing.T) {
	r := newRig(t, "0:0")
	r.lead()
	unlisted := r.join(wire.Info{ID: 9}, "0:0")
	unlisted.says("ACK 1:0")
	r.propose("1:1")
	unlisted.says("ACK 1:1")
	unlisted.want("DIFF 0:0, NEWLEADER 1:0, UPTODATE none, PROPOSAL 1:1")
	if s := r.peer.Status(); s.Learners != 2 || s.SyncedFollowers != 2 || s.SyncedNonVoters != 1 {
		t.Errorf("the status is %+v", s)
	}
}

func TestALeaderStepsDownForAFollowerThatIsAhead(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	r.peer.Begin(1, false)
	r.join(wire.Info{ID: 2}, "1:2").want("close")
	r.want("epochs 2 1")
	r.wantLogged("server 2 is ahead")
}

func TestAnEpochThatWasAcceptedBeforeIsNoPromise(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	r.peer.Begin(1, false)
	follower := r.call(wire.AppendInfo(nil, wire.Info{ID: 2}))
	follower.sends(wire.AppendAckEpoch(nil, wire.None, parse("1:1")))
	follower.want("LEADERINFO 2:0")
	r.join(wire.Info{ID: 3}, "1:1")
	follower.want("DIFF 1:1, NEWLEADER 2:0")
}

func TestALearnerThatCannotBelongIsRefusedWithTheCause(t *testing.T) {
	for cause, first := range map[string][]byte{
		"its own myid":                wire.AppendInfo(nil, wire.Info{ID: 1}),
		"is later than this server's": wire.AppendInfo(nil, wire.Info{ID: 3, ConfigVersion: 1 << 32}),
		"already accepted epoch 7":    wire.AppendInfo(nil, wire.Info{ID: 9, Observer: true, AcceptedEpoch: 7}),
	} {
		t.Run(cause, func(t *testing.T) {
			r := newRig(t, "0:0")
			follower := r.lead()
			r.call(first).want("close")
			r.wantLogged(cause)
			follower.want("")
		})
	}
}

func TestAnAckOfWhatWasNeverProposedCommitsNothing(t *testing.T) {
	r := newRig(t, "0:0")
	follower := r.lead()
	r.propose("1:1")
	follower.says("ACK 1:2")
	follower.want("PROPOSAL 1:1, close")
	r.want("stop")
}

func TestUnlistedLearnersAreBoundedAndKeepNoMemberOut(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	r.lead()
	for range maxUnlisted {
		r.join(wire.Info{ID: 9, Observer: true}, "1:1").want("DIFF 1:1, NEWLEADER 2:0")
	}
	extra := r.newRemote()
	r.peer.Accept(extra)
	extra.sends(wire.AppendInfo(nil, wire.Info{ID: 10, Observer: true}))
	extra.want("close")
	r.wantLogged("256 unlisted learners")
	r.join(wire.Info{ID: 3}, "1:1").want("DIFF 1:1, NEWLEADER 2:0")
}

func TestAckInAGapBetweenEpochsCommitsNothing(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	follower := r.lead()
	r.propose("2:1")
	follower.skip()
	follower.says("ACK 1:2")
	follower.want("")
	r.want("")
}

func TestStatusGivesTheSizesOfProposalsSinceTheLastReset(t *testing.T) {
	r := newRig(t, "0:0")
	want := func(sizes proposalSizes) {
		t.Helper()
		if s := r.peer.Status(); (proposalSizes{s.LastProposal, s.MinProposal, s.MaxProposal}) != sizes {
			t.Errorf("the status is %+v, want the sizes %+v", s, sizes)
		}
	}
	want(proposalSizes{-1, -1, -1})
	r.lead()
	for i, size := range []int{5, 9, 3, 7} {
		r.term.Append(ensemble.Entry{Zxid: zxid.Make(1, uint32(i+1)), Data: make([]byte, size)})
	}
	want(proposalSizes{last: 7, least: 3, most: 9})
	r.peer.ResetProposalSizes()
	want(proposalSizes{-1, -1, -1})
}

func TestAnUnlistedLearnerGetsNothingUnlessPeersAuthenticateOrMayBeAdded(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	r.lead()
	r.peer.cfg.PeersAuthenticate = false
	for _, isObserver := range []bool{true, false} {
		r.call(wire.AppendInfo(nil, wire.Info{ID: 9, Observer: isObserver})).want("close")
	}
	if n := strings.Count(r.logs.String(), "id=9"); n != 1 {
		t.Errorf("%d lines tell of it, want one:\n%s", n, &r.logs)
	}
	r.peer.cfg.Reconfigurable = true
	r.call(wire.AppendInfo(nil, wire.Info{ID: 9})).want("LEADERINFO 2:0")
}
