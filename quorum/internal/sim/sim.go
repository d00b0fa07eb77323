// Package sim runs whole ensembles of [protocol.Peer] on a fake clock, network and
// disk, injects faults, and checks the protocol's promises after every step.
//
// Invariant: a seed decides everything. There is no goroutine, no real time and
// no iteration over a map, so a run that fails once fails the same way again.
//
// The parts, each of which can grow without the others:
//
//   - A scenario is the ensemble and the weather that a seed stands for.
//   - A machine has a disk, which outlives its processes.
//   - A process drives a core as package quorum does, over the real encoding.
//   - Its replica and service stand in for the server, and hold the core to the
//     contract in package ensemble.
//   - Its recoverer runs the server's recovery rules, on a bucket that lags.
//   - Faults come in storms. After each, the ensemble must recover.
//   - The ledger sees all machines at once, and judges safety.
//   - Rivals are the histories that lost disks and operators' mistakes can give rise to.
package sim

import (
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"time"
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
	OneBeginning Rule = "no history begins unasked beside another"
	NoMixing     Rule = "two histories never mix"
	NoDeletion   Rule = "no catch-up deletes committed writes"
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
	return fmt.Sprintf("seed %d, at %v, breaks the rule that %s: %s\nreplay it with a trace: make sim SEED=%d",
		v.Seed, v.At, v.Rule, v.Detail, v.Seed)
}

// Feat is something that runs must achieve now and then, or they prove little.
type Feat int

const (
	elections Feat = iota
	diffs
	truncs
	snaps
	rollovers
	writes
	syncs
	staleSyncs
	claims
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
	feats
)

func (f Feat) String() string {
	return [feats]string{
		"elections", "DIFF", "TRUNC", "SNAP", "rollovers", "acknowledged writes", "syncs", "syncs on a replaced leader", "claims", "commits relayed to observers",
		"reconfigs", "recoveries of a wiped disk", "loads from the bucket", "forks from the bucket", "forks from a disk", "forks resumed", "disks set aside",
		"quorums wiped without a bucket", "second histories", "diverged disks set aside",
		"unsynced writes lost", "torn tasks",
	}[f]
}

// Counts says how often each feat was achieved.
type Counts [feats]int

func (c Counts) String() string {
	var parts []string
	for feat := range feats {
		parts = append(parts, fmt.Sprintf("%d %s", c[feat], feat))
	}
	return strings.Join(parts, ", ")
}

// Run plays one seed. Its error is a [*Violation].
func Run(seed uint64, options Options) (Counts, error) {
	w := newWorld(seed, options)
	err := w.play(func() {
		w.populate(drawScenario(w.dice))
		mayHaveRivals := !w.forks && !w.reconfigurable
		if mayHaveRivals && w.oneIn(10) { // The ensemble grows from a standalone server.
			w.admitRivals()
			w.ledger.rivals.writeAlone(pick(w.dice, w.machines...))
			w.playRivals()
			return
		}
		for range w.storms {
			w.storm()
			w.awaitRecovery()
		}
		if w.oneIn(2) {
			w.storm()
			w.loseMinority()
			w.awaitRecovery()
		} else if mayHaveRivals {
			w.admitRivals()
			w.playRivals()
		}
	})
	return w.counts, err
}

func (w *world) playRivals() {
	for range w.between(1, 3) {
		w.storm()
		w.runFor(w.upTo(2 * w.longestTimeout()))
	}
	w.ledger.rivals.reunite()
}

// play runs a story, up to the first broken rule.
func (w *world) play(story func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case *Violation:
			err = cause
		default:
			err = &Violation{NoPanic, w.seed, w.now, fmt.Sprintf("%v\n%s", cause, debug.Stack())}
		}
	}()
	story()
	return nil
}

// violate ends the run.
func (w *world) violate(rule Rule, format string, args ...any) {
	panic(&Violation{rule, w.seed, w.now, fmt.Sprintf(format, args...)})
}
