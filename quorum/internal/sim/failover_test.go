package sim

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/election"
)

// runScript runs a script for many seeds, on voters with a fast network and disk and a long tick.
func runScript(t *testing.T, voters int, script func(*world)) {
	t.Helper()
	s := scenario{
		tick: 2 * time.Second, initLimit: 10, syncLimit: 5, windowBytes: 1 << 20, rolloverAt: math.MaxUint32,
		latency: time.Millisecond, fsync: 2 * time.Millisecond, wakeUp: 100 * time.Microsecond, bootSpread: 10 * time.Millisecond,
	}
	for i := range voters {
		s.specs = append(s.specs, serverSpec{id: int64(i + 1), hasBucket: true})
	}
	for seed := range uint64(50) {
		w := newWorld(seed, Options{})
		err := w.run(func() {
			w.populate(s)
			w.awaitRecovery()
			w.runFor(2 * election.MaxRedial)
			w.faultsUntil = w.now
			script(w)
		})
		if err != nil {
			t.Fatalf("%+v", *err.(*Violation)) //nolint:errorlint // Its usual text would replay the seed's own scenario.
		}
	}
}

func (w *world) leader() *machine {
	return w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.service() != nil && m.service().leads() })]
}

func TestALeaderThatEndsIsReplacedWithoutWaitingForABetterVote(t *testing.T) {
	for _, voters := range []int{3, 5} {
		for _, f := range []fault{stop, kill} {
			t.Run(fmt.Sprint(f, " ", voters), func(t *testing.T) {
				runScript(t, voters, func(w *world) {
					old := w.leader()
					epoch := old.service().term.Epoch()
					w.load()
					w.runFor(w.UpTo(w.roundTrip()))
					old.isLost = true
					old.injectProcessFault(f)
					if !w.runUntil(w.now+150*time.Millisecond, func() bool { return w.allServe() && w.checker.epoch(epoch+1).isLed }) {
						w.violate(Recovery, "the next epoch is late:%s", w.describe())
					}
				})
			})
		}
	}
}

func TestAFollowerThatComesAndGoesLeavesTheLeaderAlone(t *testing.T) {
	for _, f := range []fault{stop, kill, cutPower, pause, isolate, blockInbound, blockOutbound, stallDisk} {
		t.Run(string(f), func(t *testing.T) {
			runScript(t, 3, func(w *world) {
				leader := w.leader()
				term := leader.service()
				w.faults = []fault{f}
				w.load()
				w.injectFault(w.machine(leader.id%3 + 1))
				w.load()
				w.runFor(w.faultsUntil - w.now + w.tick)
				w.awaitRecovery()
				if term.isStopped {
					w.violate(Recovery, "the leader has changed:%s", w.describe())
				}
			})
		})
	}
}

func TestALeaderThatIsCutOffStepsDownAfterSyncLimit(t *testing.T) {
	runScript(t, 3, func(w *world) {
		old := w.leader()
		old.isolate(never)
		old.isLost, w.mayNeedTimeout = true, true
		if !w.runUntil(w.now+w.ticks(w.syncLimit+1), func() bool { return old.service() == nil }) {
			w.violate(Recovery, "it still serves:%s", w.describe())
		}
		w.awaitRecovery()
	})
}

func TestAHandOverTakesNoElectionAndLosesNoProposal(t *testing.T) {
	for _, voters := range []int{3, 5} {
		runScript(t, voters, func(w *world) {
			old, asked := w.leader().service(), w.machines[w.IntN(voters)]
			next := w.machine(old.id%int64(voters) + 1)
			asked.process.askForHandOver(next.id)
			for deadline := w.now + 100*time.Millisecond; !old.isStopped || !w.allServe(); w.runFor(w.UpTo(w.roundTrip())) {
				if w.load(); w.now > deadline {
					w.violate(Recovery, "the next epoch is late:%s", w.describe())
				}
			}
			proposed := w.checker.epoch(old.term.Epoch()).proposed
			if s := w.leader().service(); s.machine != next || s.term.Epoch() != old.term.Epoch()+1 || s.state().last().Zxid < proposed || w.counts[truncs] > 0 {
				w.violate(Recovery, "%v was named, after %#x:%s", next, proposed, w.describe())
			}
		})
	}
}

func TestADrainedMemberIsPassedOver(t *testing.T) {
	runScript(t, 3, func(w *world) {
		old := w.leader()
		drained, fit := w.machine(old.id%3+1), w.machine((old.id+1)%3+1)
		drained.process.setPriority(ensemble.Draining)
		w.runFor(w.tick)
		old.process.setPriority(ensemble.Draining)
		if w.awaitRecovery(); w.leader() != fit || w.counts[handOvers] != 1 {
			w.violate(Preferred, "there were %d hand-overs:%s", w.counts[handOvers], w.describe())
		}
	})
}
