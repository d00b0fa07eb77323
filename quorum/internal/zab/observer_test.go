package zab

import (
	"testing"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

const masterPort = 2191

// firstEpoch is an election that has settled on epoch 1, with these followers.
type firstEpoch []int64

func (e firstEpoch) Followers(int64) []int64   { return e }
func (firstEpoch) Priority(int64) int32        { return 0 }
func (firstEpoch) MayLead(_, epoch int64) bool { return epoch == 1 }

func (firstEpoch) Abilities() ([]int64, map[int64]ensemble.Abilities) { return nil, nil }

// observe makes the peer an observer under leader 2, and notes whom it dials.
func (r *rig) observe(followers ...int64) {
	cfg := &r.peer.cfg
	cfg.Members = ensemble.Members{{ID: 1, Observer: true}, {ID: 2}, {ID: 3}, {ID: 4}}
	cfg.ObserverMasterPort, cfg.Election = masterPort, firstEpoch(followers)
	dial := cfg.Dial
	cfg.Dial = func(m ensemble.Member) (Link, ensemble.Spool) {
		r.note("dial %d:%d", m.ID, m.QuorumPort)
		return dial(m)
	}
	r.peer.Begin(2, false)
}

func TestAnObserverTriesEachFollowerAndThenTheLeader(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	r.observe(3, 4)
	for range 2 {
		r.peer.Advance(r.peer.Deadline())
		r.peer.Poll()
	}
	r.want("dial 3:2191, dial 4:2191, dial 2:0")
}

func TestAnObserverLeavesAFollowerOfAnotherLeader(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	r.observe(3)
	r.dialled.sends(wire.AppendLeaderInfo(nil, 2, wire.Trailer{}, 0))
	r.want("dial 3:2191")
	r.wantLogged("not known to lead")
}

func TestAnObserverKeepsWhatALaggingFollowerLacks(t *testing.T) {
	for _, mode := range []string{"TRUNC 1:1", "SNAP 1:1"} {
		r := newRig(t, "0:0 1:1 1:2")
		r.observe(3)
		r.skip()
		r.dialled.sends(wire.AppendLeaderInfo(nil, 1, wire.Trailer{}, 0))
		r.dialled.says(mode + ", NEWLEADER 1:0")
		r.want("")
		r.wantLogged("server 3 has only reached")
	}
}

func TestAnObserverMasterWaitsForWhatItsObserverHas(t *testing.T) {
	r := newRig(t, "0:0 1:1")
	r.peer.cfg.ObserverMasterPort = masterPort
	leader := r.follow(2)
	leader.says("DIFF 1:1, NEWLEADER 2:0")
	leader.says("UPTODATE none")

	observer := r.newRemote()
	r.peer.AcceptObserver(observer)
	observer.sends(wire.AppendInfo(nil, wire.Info{ID: 9, Observer: true, AcceptedEpoch: 2}))
	observer.sends(wire.AppendAckEpoch(nil, wire.None, parse("2:1")))
	leader.says("PROPOSAL 2:1, PROPOSAL 2:2")
	observer.want("LEADERINFO 2:0")
	leader.says("COMMIT 2:1")
	observer.want("DIFF 2:1, NEWLEADER 2:0")
	observer.says("ACK 2:0")
	leader.says("COMMIT 2:2")
	observer.want("UPTODATE none, INFORM 2:2")
}
