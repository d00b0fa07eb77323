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
	for _, voters := range []int{3, 5} {
		t.Run(fmt.Sprint(voters, " voters"), func(t *testing.T) {
			e := newEnsemble(t, subject(), voters)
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

// A paused leader closes no connection, and wakes believing that it still leads.
func TestEnsembleReplacesASilentLeader(t *testing.T) {
	e := newEnsemble(t, subject(), 3)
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
	e := newEnsemble(t, subject(), 3)
	load := startWorkload(t, e)
	restart := func(m *rig.Member) {
		t.Helper()
		before, led := load.history.Connections(), e.AwaitLeader() == m
		e.Swap(m, m.Kind)
		load.wantCarriesOn()
		after := load.history.Connections()
		for i := range after {
			if reconnects := after[i] - before[i]; reconnects > 1 || led && reconnects == 0 {
				t.Fatalf("the restart of %s (leader: %t) took the sessions from %d connections to %d", m, led, before, after)
			}
		}
	}
	for range 5 {
		restart(e.AwaitLeader())
	}
	for _, m := range e.Members {
		restart(m)
	}
	load.finish()
}
