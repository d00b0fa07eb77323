// Package sim runs whole ensembles of [protocol.Peer] on a fake clock, network and
// disk, injects faults, and checks the protocol's promises after every step.
//
// Invariant: a seed decides everything. There is no goroutine, no real time and
// no iteration over a map, so a run that fails once fails the same way again.
//
// The parts:
//
//   - A scenario is the ensemble and the timings and faults that a seed stands for.
//   - A machine has a disk, which outlives its processes.
//   - A process drives a peer as package quorum does, over the real encoding.
//   - Its replica and service stand in for the server, and hold the peer to the
//     contract in package ensemble.
//   - Its recoverer runs the server's recovery rules, on a bucket that lags, or that commits wait for.
//   - Faults come in phases. After each phase, the ensemble must recover.
//   - The checker sees all machines at once, and checks safety.
//   - Some runs end with lost disks and operators' mistakes, and so with several histories.
package sim

import (
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
)

// Options change a run. The zero value is the usual run.
type Options struct {
	Trace io.Writer // Gets a line for all that happens.
	Flaw  Flaw
}

// Rule is a promise that a run can find broken.
type Rule string

// The rules.
const (
	Agreement    Rule = "committed histories agree"
	OneLeader    Rule = "an epoch has one leader"
	Durability   Rule = "a committed write is durable on a quorum"
	NoLoss       Rule = "no election can lose a committed write"
	FreshSync    Rule = "a sync shows every earlier write"
	SafeFork     Rule = "a fork gives up only what is gone"
	Gated        Rule = "behind a gate, only what the bucket has is shown"
	NotBehind    Rule = "disks that are behind the bucket are not served"
	Observed     Rule = "a fork has all that an observer within reach has"
	OneBeginning Rule = "no history begins unasked beside another"
	NoMixing     Rule = "two histories never mix"
	NoDeletion   Rule = "no catch-up deletes committed writes"
	FitSuccessor Rule = "the lead is handed only to a voter that follows"
	Preferred    Rule = "the lead comes to the highest priority that is not drained"
	Contract     Rule = "a peer keeps its contract with the server"
	Recovery     Rule = "the ensemble serves again once faults stop"
	NoPanic      Rule = "a peer does not panic"
)

// Violation is a broken rule.
type Violation struct {
	Rule   Rule
	Seed   uint64
	At     time.Duration
	Detail string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("seed %d, at %v, breaks the rule that %s: %s\nreplay it with a trace: make sim-zab SEED=%d",
		v.Seed, v.At, v.Rule, v.Detail, v.Seed)
}

// Milestone is something that runs must reach now and then, or they prove little.
type Milestone int

const (
	elections Milestone = iota
	diffs
	truncs
	snaps
	rollovers
	writes
	syncs
	staleSyncs
	revalidations
	relayed
	reconfigs
	recoveries
	preloads
	forksFromBucket
	forksFromDisk
	forksResumed
	disksSetAside
	wipedQuorums
	secondHistories
	divergedDisks
	writesLostInCrashes
	tornTasks
	uploads
	resignations
	rollbacks
	restsShipped
	fileDiffs
	spooledDiffs
	spooledAfterSnaps
	failedSpools
	replays
	fullInboxes
	backloggedPings
	handOvers
	drainedLeaders
	outrankedLeaders
	milestones
)

func (f Milestone) String() string {
	return [milestones]string{
		"elections", "DIFF", "TRUNC", "SNAP", "rollovers", "acknowledged writes", "syncs", "syncs on a replaced leader", "revalidations", "commits relayed to observers",
		"reconfigs", "recoveries of a wiped disk", "loads from the bucket", "forks from the bucket", "forks from a disk", "forks resumed", "disks set aside",
		"quorums wiped without a bucket", "second histories", "diverged disks set aside",
		"unsynced writes lost", "torn tasks", "uploads that commits waited for", "resignations", "rollbacks of every disk", "observers' last uploads",
		"DIFFs from files", "parts of DIFFs from a spool", "snapshots with spooled commits", "failed spools", "replays", "full inboxes", "pings of a backlogged learner",
		"hand-overs", "hand-overs by a drained leader", "hand-overs to a higher priority",
	}[f]
}

// Counts says how often each milestone was reached.
type Counts [milestones]int

func (c Counts) String() string {
	var parts []string
	for milestone := range milestones {
		parts = append(parts, fmt.Sprintf("%d %s", c[milestone], milestone))
	}
	return strings.Join(parts, ", ")
}

// Run runs one seed. Its error is a [*Violation].
func Run(seed uint64, options Options) (Counts, error) {
	w := newWorld(seed, options)
	err := w.run(func() {
		w.populate(drawScenario(w.Random))
		mayHaveManyHistories := !w.forks && !w.reconfigurable
		if mayHaveManyHistories && w.OneIn(10) { // The ensemble grows from a standalone server.
			w.allowManyHistories()
			w.checker.multiHistory.writeAlone(seeded.Pick(w.Random, w.machines...))
			w.runManyHistories()
			return
		}
		for range w.faultPhases {
			w.runFaultPhase()
			w.awaitRecovery()
		}
		if w.OneIn(2) {
			w.runFaultPhase()
			w.loseMinority()
			w.awaitRecovery()
		} else if mayHaveManyHistories {
			w.allowManyHistories()
			w.runManyHistories()
		}
	})
	return w.counts, err
}

func (w *world) runManyHistories() {
	for range w.Between(1, 3) {
		w.runFaultPhase()
		w.runFor(w.UpTo(2 * w.longestTimeout()))
	}
	w.checker.multiHistory.awaitOperatorRecovery()
}

// run runs a script, up to the first broken rule.
func (w *world) run(script func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Violation:
			err = cause
		default:
			err = &Violation{NoPanic, w.seed, w.now, fmt.Sprintf("%v\n%s", cause, debug.Stack())}
		}
	}()
	script()
	return nil
}

// violate ends the run.
func (w *world) violate(rule Rule, format string, args ...any) {
	panic(&Violation{rule, w.seed, w.now, fmt.Sprintf(format, args...)})
}
