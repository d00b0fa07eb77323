package chain

import (
	"testing"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

func TestReadsGoOnWhileAnEventSpendsTheWatchesOfACrowd(t *testing.T) {
	onEachRole(t, func(t *testing.T, r *rig, on *Chain) {
		writer, reader := r.open(on), r.open(on)
		r.do(writer, createA)
		for range many {
			on.watches.Add(&Client{detached: true}, "/a", watch.Data)
		}
		left := many
		on.betweenSteps = func() {
			if spent := left - on.watches.Len(); spent > commitUnits {
				t.Errorf("%d watches were spent in one step", spent)
			}
			if left = on.watches.Len(); left == 0 {
				return
			}
			again, other := proto.Request{Op: proto.OpExists, Path: "/a", Watch: true}, proto.Request{Op: proto.OpExists, Path: "/zookeeper", Watch: true}
			if reader.try(again).ran != 0 || reader.try(other).ran != 1 || !on.watches.Remove(reader.Client, other.Path, watch.Data) {
				t.Error("only a watch on another znode must be set meanwhile")
			}
		}
		if r.do(writer, proto.Request{Op: proto.OpSetData, Path: "/a", Version: proto.AnyVersion}); left != 0 {
			t.Errorf("%d watches are left", left)
		}
	})
}

func TestReadersAreLetInWhileManySyncsAreReleased(t *testing.T) {
	c := newRig(t).leader.Chain
	var barriers fifo[barrier]
	for range many {
		barriers.push().done = make(chan struct{})
	}
	var steps int
	c.betweenSteps = func() { steps++ }
	for c.beginCommit(); barriers.len() > 0; {
		c.releaseBarrier(&barriers)
	}
	if c.endCommit(); steps != many/commitUnits {
		t.Errorf("they were let in %d times", steps)
	}
}
