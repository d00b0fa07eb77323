//go:build interop

package integration

import (
	"fmt"
	"math/bits"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

func TestEnsembleSurvivesTheLossOfAnyMinority(t *testing.T) {
	t.Parallel()
	for _, voters := range []int{3, 5} {
		t.Run(fmt.Sprint(voters, " voters"), func(t *testing.T) {
			e := newEnsemble(t, rig.Paddock, voters)
			load := startWorkload(t, e)
			for _, lost := range largestMinorities(e.Members) { // Each member is in one, so leaders are too.
				t.Logf("killing %s, while %s leads", lost, e.AwaitLeader())
				for _, m := range lost {
					m.Kill()
				}
				load.wantCarriesOn()
				e.Start(lost...)
				load.awaitProgress()
			}
			load.finish()
		})
	}
}

func largestMinorities(members []*rig.Member) (minorities [][]*rig.Member) {
	for set := range uint(1) << len(members) {
		if bits.OnesCount(set) == len(members)/2 {
			minorities = append(minorities, slices.DeleteFunc(slices.Clone(members), func(m *rig.Member) bool {
				return set&(1<<(m.ID-1)) == 0
			}))
		}
	}
	return minorities
}

// Each successor is elected by one voter of each kind. The lowest id loses every tie, so it begins as a follower.
func TestEnsembleOfBothKindsSurvivesTheLossOfLeaders(t *testing.T) {
	t.Parallel()
	for lowest, others := range map[rig.Kind]rig.Kind{rig.Apache: rig.Paddock, rig.Paddock: rig.Apache} {
		t.Run(string(lowest)+" has the lowest id", func(t *testing.T) {
			e := newEnsemble(t, others, 3)
			e.Members[0].Kind = lowest
			load := startWorkload(t, e)
			for range 3 {
				leader := e.AwaitLeader()
				leader.Kill()
				load.wantCarriesOn()
				successor := e.AwaitLeader()
				t.Logf("%s took over from %s", successor, leader)
				leader.Kind = successor.Kind
				e.Start(leader)
				load.awaitProgress()
			}
			load.finish()
		})
	}
}

// A paused leader closes no connection, and wakes believing that it still leads.
func TestEnsembleReplacesASilentLeader(t *testing.T) {
	t.Parallel()
	e := newEnsemble(t, rig.Paddock, 3)
	load := startWorkload(t, e)
	old := e.AwaitLeader()
	old.Pause()
	e.AwaitLeader()
	load.history.Await(20)
	old.Resume()
	if e.AwaitLeader() == old {
		t.Errorf("%s leads again", old)
	}
	load.wantCarriesOn()
	load.finish()
}

func TestEnsembleRestartCostsAtMostOneReconnect(t *testing.T) {
	e := newEnsemble(t, rig.Paddock, 3)
	load := startWorkload(t, e)
	for range 5 {
		load.restart(e.AwaitLeader(), rig.Paddock)
	}
	for _, m := range e.Members {
		load.restart(m, rig.Paddock)
	}
	load.finish()
}
