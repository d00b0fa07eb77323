// Package sim runs whole servers on the fake clock of package synctest, with disks, a network
// and a bucket in memory. It injects faults, and checks what the bucket promises.
//
// A seed decides the scenario, the faults, and what becomes of each machine's requests. It cannot
// decide the order of goroutines that are ready at one instant, so a failure carries its own trace.
//
// The parts:
//
//   - A scenario is the settings and the kinds of fault that a seed stands for.
//   - A machine has a disk and an address. A process is one call of [server.Start] there.
//   - The store holds the objects, and a driver is one process's unreliable way to it.
//   - Clients add to a chain of znodes, each of which can follow only the one before it.
//     So a tree shows which history it belongs to, and how far it goes.
//   - In some ensembles, pipeliners keep writes in flight while terms end and sessions move.
//   - A replica follows the bucket throughout.
//   - Faults come in phases. After each phase, the bucket must catch up with what is served.
//   - The checker sees every reply and every object. Each of its rules states its own exceptions.
package sim

import (
	"fmt"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
)

// Rule is a promise that a run can find broken.
type Rule string

// The rules.
const (
	OneHistory  Rule = "every tree is a prefix of one history"
	Restorable  Rule = "an undamaged bucket restores"
	Replaced    Rule = "nothing counts that a replaced writer adds"
	NoLoss      Rule = "what is said to be in the bucket stays there"
	Evidence    Rule = "no server is replaced unasked while it can be reached"
	NotBehind   Rule = "what is behind the bucket is not served"
	LeastLoss   Rule = "a fork takes all that a member within reach has"
	FreshZxids  Rule = "a fork uses no zxid again"
	AlarmStays  Rule = "an alarm stays until it is cleared"
	TrueAlarm   Rule = "an alarm has a cause"
	StaysOut    Rule = "a server that knows that it was replaced never claims again"
	RestoreEnds Rule = "no write is left behind once a restore has returned"
	Window      Rule = "retention spares the window by the store's clock"
	Sessions    Rule = "sessions outlast a fork under sync, and no other"
	Expired     Rule = "a server answers no request of a session that it has expired"
	FreshSync   Rule = "a sync shows every write that waited for the bucket"
	Lease       Rule = "no replaced server serves past its lease"
	Recovery    Rule = "the bucket restores what is served once faults stop"

	ExactlyOnce Rule = "a write happens at most once, and as its connection is told"
	InOrder     Rule = "a session's writes happen in their order"
	EveryEvent  Rule = "a watch misses no event while its connection lasts"

	ReplicaGoesOn  Rule = "a replica never goes back within a timeline"
	ReplicaSync    Rule = "a replica's sync shows what is said to be in the bucket"
	ReplicaFollows Rule = "a replica catches up once faults stop"
)

// Violation is a broken rule.
type Violation struct {
	Rule   Rule
	Seed   uint64
	At     time.Duration
	Detail string
}

func (v *Violation) Error() string {
	return fmt.Sprintf("seed %d, at %v, breaks the rule that %s: %s", v.Seed, v.At, v.Rule, v.Detail)
}

// Milestone is something that runs must reach now and then, or they prove little.
type Milestone string

const (
	writes         Milestone = "acknowledged writes"
	syncWrites     Milestone = "writes that waited for the bucket"
	restores       Milestone = "restores checked"
	hangs          Milestone = "hung requests"
	lostReplies    Milestone = "lost replies"
	duplicates     Milestone = "duplicates"
	lateLandings   Milestone = "requests that outlived their caller"
	voidObjects    Milestone = "objects of replaced writers"
	fences         Milestone = "fences"
	merges         Milestone = "merges and purges"
	forks          Milestone = "forks"
	forksOfTheLive Milestone = "forks from a server that still ran"
	keptSessions   Milestone = "sessions kept by a fork"
	successions    Milestone = "successions within an ensemble"
	ensembleForks  Milestone = "forks of an ensemble"
	operatorForks  Milestone = "operators' restores"
	staleStarts    Milestone = "starts behind the bucket"
	superseded     Milestone = "servers that stepped aside"
	alarms         Milestone = "alarms"
	alarmedStarts  Milestone = "starts with an alarm"
	heals          Milestone = "damaged buckets healed"
	expiries       Milestone = "objects taken by a harmless age rule"
	clockJumps     Milestone = "jumps of the clock"
	leftSync       Milestone = "departures from sync"
	replicaStates  Milestone = "states of a replica"

	appointments        Milestone = "members told of a hand-over"
	heldConnections     Milestone = "connections that outlasted a term"
	writesProposedAgain Milestone = "writes proposed again"
	abandonedWrites     Milestone = "moves with writes in flight"
)

// Milestones lists them all.
var Milestones = []Milestone{
	writes, syncWrites, restores, hangs, lostReplies, duplicates, lateLandings, voidObjects, fences, merges, forks, forksOfTheLive,
	keptSessions, successions, ensembleForks, operatorForks, staleStarts, superseded, alarms, alarmedStarts, heals, expiries, clockJumps, leftSync,
	replicaStates, appointments, heldConnections, writesProposedAgain, abandonedWrites,
}

// Counts says how often each milestone was reached.
type Counts map[Milestone]int

func (c Counts) String() string {
	var parts []string
	for _, milestone := range Milestones {
		parts = append(parts, fmt.Sprintf("%d %s", c[milestone], milestone))
	}
	return strings.Join(parts, ", ")
}

// Result is what became of a seed.
type Result struct {
	Counts    Counts
	Violation *Violation // Nil if there was none.
	Trace     fmt.Stringer
}

// Describe returns the scenario that a seed stands for.
func Describe(seed uint64) string { return fmt.Sprintf("%+v", drawScenario(seeded.New(seed, 0))) }

// Run runs one seed. It must be called in a bubble of package synctest.
func Run(seed uint64) Result {
	w := newWorld(seed)
	w.run(func() {
		w.begin()
		for range w.phases {
			w.runFaultPhase()
			w.settle()
		}
		if w.hasShortWindow {
			seeded.Pick(w.Random, w.outliveAgeRule, w.jumpClock)()
		}
	})
	return Result{w.counts, w.violation, w.trace}
}
