package torture

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/greedy"
)

// This file draws rounds of overlapping faults from a seed.
//
// Invariant: Paddock must lose nothing to a round. So a round leaves a quorum of intact
// disks in every membership that it can bring about or, under sync, an intact bucket.

// faultKind is a kind of fault.
type faultKind string

// A partition lies between a fault's Targets and its Others.
const (
	faultKill     faultKind = "kill"
	faultStop     faultKind = "clean stop"
	faultPause    faultKind = "pause"
	faultWipe     faultKind = "wipe"
	faultRollBack faultKind = "rolled-back disk"
	faultTransfer faultKind = "leader transfer"

	faultBlackHole faultKind = "partition, silent"
	faultDepose    faultKind = "partition, of the leader" // It is silent, and long enough for the others to elect.
	faultReset     faultKind = "partition, with resets"
	faultOneWay    faultKind = "partition, one-way"
	faultFlap      faultKind = "partition, flapping"
	faultPartial   faultKind = "partition, partial"
	faultLossy     faultKind = "packet loss"
	faultNoClients faultKind = "clients cut off"

	faultClockJump faultKind = "clock jump" // It is not undone.
	faultRemove    faultKind = "reconfig, removal"
	faultDemote    faultKind = "reconfig, to observer"

	faultBucketSilent  faultKind = "bucket, silent"
	faultBucketErrors  faultKind = "bucket, errors"
	faultBucketNoReply faultKind = "bucket, lost replies"
	faultBucketHung    faultKind = "bucket, hung requests"
	faultBucketLate    faultKind = "bucket, late requests" // They arrive after their callers have given up.
	faultBucketTwice   faultKind = "bucket, duplicated requests"
	faultVanishSome    faultKind = "bucket, some objects vanish"
	faultVanishAll     faultKind = "bucket, all objects vanish"

	faultRivalEmpty faultKind = "rival, empty"
	faultRivalCopy  faultKind = "rival, on a copied disk"

	faultGreedy      faultKind = "greedy clients"
	faultGreedyAlone faultKind = "greedy clients, alone" // They must bring no election, and end no session.
)

// faultKinds lists them all.
var faultKinds = []faultKind{
	faultKill, faultStop, faultPause, faultWipe, faultBlackHole, faultDepose, faultReset, faultOneWay, faultFlap, faultPartial, faultLossy, faultNoClients,
	faultClockJump, faultRemove, faultDemote, faultBucketSilent, faultBucketErrors, faultBucketNoReply,
	faultBucketHung, faultBucketLate, faultBucketTwice, faultVanishSome, faultVanishAll, faultRollBack, faultRivalEmpty, faultRivalCopy,
	faultGreedy, faultGreedyAlone, faultTransfer,
}

// frequentKinds are dealt more than once from each deck but the first.
var frequentKinds = []faultKind{faultKill, faultKill, faultWipe, faultDepose, faultReset, faultGreedyAlone, faultTransfer, faultTransfer}

func (k faultKind) isIn(kinds ...faultKind) bool { return slices.Contains(kinds, k) }

func (k faultKind) takesDisk() bool { return k.isIn(faultWipe, faultRollBack) }
func (k faultKind) takesProcess() bool {
	return k.takesDisk() || k.isIn(faultKill, faultStop, faultPause)
}
func (k faultKind) isReconfig() bool  { return k.isIn(faultRemove, faultDemote) }
func (k faultKind) isRival() bool     { return k.isIn(faultRivalEmpty, faultRivalCopy) }
func (k faultKind) isJudged() bool    { return k == faultGreedyAlone }
func (k faultKind) isVanishing() bool { return k.isIn(faultVanishSome, faultVanishAll) }
func (k faultKind) harmsRequests() bool {
	return k.isIn(faultBucketSilent, faultBucketErrors, faultBucketNoReply, faultBucketHung, faultBucketLate, faultBucketTwice)
}
func (k faultKind) sparesApache() bool {
	return k.takesDisk() || k.isIn(faultKill, faultStop, faultClockJump, faultRivalCopy, faultTransfer)
}

// sparesPeers is true if, under async, a fault brings no election and leaves no follower behind.
func (k faultKind) sparesPeers() bool {
	return k.harmsRequests() || k.isVanishing() || k.isIn(faultNoClients, faultClockJump)
}

// fault is something that goes wrong for a while.
type fault struct {
	Kind            faultKind
	At, For         time.Duration // At counts from the start of the round.
	Targets, Others []int         // Server ids.
	Offset          time.Duration // Of a clock, from the true time.
	Greedy          []int         // Places in greedy.All.
}

func (f *fault) String() string {
	text := fmt.Sprintf("at %v for %v: %s %v", f.At, f.For, f.Kind, f.Targets)
	if f.Others != nil {
		text += fmt.Sprint(" from ", f.Others)
	}
	if f.Offset != 0 {
		text += fmt.Sprint(" to ", f.Offset)
	}
	words := []string{text}
	for _, i := range f.Greedy {
		words = append(words, greedy.All[i].Name)
	}
	return strings.Join(words, " ")
}

// roles is the five servers as a round finds them.
type roles struct {
	Leader int
	Apache []int
}

// serverCount is how many servers a run has. Their ids start at 1.
const serverCount = 5

const (
	maxFaults    = 5             // In a round.
	latestStart  = 9             // Ticks.
	longestFault = 13            // Ticks.
	heartbeat    = 3             // Ticks.
	rivalsStay   = 7 * heartbeat // A takeover waits for five.
	greedyAtOnce = 3
	flapEvery    = 130 * time.Millisecond
)

var clockOffsets = []time.Duration{700 * time.Millisecond, 20 * time.Minute, 3 * time.Hour, 400 * 24 * time.Hour}

// schedule is an endless series of rounds.
type schedule struct {
	random *rand.Rand
	tick   time.Duration
	isSync bool
	deck   []faultKind // Dealt from the front, so that a short run meets every kind.
	dealt  int
}

// newSchedule returns the schedule of a seed, for servers with this tick.
func newSchedule(seed uint64, tick time.Duration, isSync bool) *schedule {
	s := &schedule{random: rand.New(rand.NewPCG(seed, 0)), tick: tick, isSync: isSync, deck: slices.Clone(faultKinds)}
	shuffle(s.random, s.deck)
	return s
}

// HasDealtEveryKind reports whether the first deck is used up.
func (s *schedule) HasDealtEveryKind() bool { return s.dealt >= len(faultKinds) }

// faultRound is faults that begin with all servers serving, and have all ended when it ends.
type faultRound []*fault

// Next draws a round. Its targets depend on who leads.
func (s *schedule) Next(now roles) (round faultRound) {
	ranked := []int{now.Leader}
	for id := 1; id <= serverCount; id++ {
		if id != now.Leader {
			ranked = append(ranked, id)
		}
	}
	for range 1 + s.random.IntN(maxFaults) {
		if len(s.deck) == 0 {
			s.deck = slices.Concat(faultKinds, frequentKinds)
			shuffle(s.random, s.deck)
		}
		f := s.draw(s.deck[0], ranked, now.Apache)
		if !round.admits(f, s.isSync) {
			break // Its kind opens the next round.
		}
		round, s.deck, s.dealt = append(round, f), s.deck[1:], s.dealt+1
		if f.Kind.isRival() {
			return append(round, s.hideOwner(f, ranked))
		}
	}
	return round
}

// hideOwner takes away one of a rival's two proofs that the owner lives: its answers, or
// its heartbeat. Under sync, an owner without a heartbeat stops serving, and may be replaced.
func (s *schedule) hideOwner(rival *fault, all []int) *fault {
	f := &fault{Kind: faultNoClients, For: rival.At + rival.For + s.tick, Targets: all}
	if s.random.IntN(2) == 0 && !s.isSync {
		f.Kind = faultBucketHung
	}
	return f
}

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func (s *schedule) draw(kind faultKind, ranked, apache []int) *fault {
	upTo := func(limit time.Duration) time.Duration {
		return time.Duration(s.random.Int64N(int64(limit))).Truncate(time.Millisecond)
	}
	pick := func(counts ...int) int { return counts[s.random.IntN(len(counts))] }
	f := &fault{Kind: kind, At: upTo(latestStart * s.tick), For: time.Millisecond + upTo(longestFault*s.tick)}

	ids := slices.Clone(ranked)
	shuffle(s.random, ids[s.random.IntN(2):]) // Half the time, the leader stays first.
	if kind.sparesApache() {
		ids = slices.DeleteFunc(ids, func(id int) bool { return slices.Contains(apache, id) })
	}
	count := pick(1, 1, 2)
	switch kind {
	case faultKill, faultStop, faultPause:
		count = pick(1, 1, 1, 2, 2, 3, serverCount)
	case faultWipe, faultRollBack:
		if s.isSync {
			count = pick(1, 2, 3, serverCount, serverCount)
		} else if kind == faultRollBack {
			ids = slices.DeleteFunc(ids, func(id int) bool { return id == ranked[0] })
		}
	case faultBucketSilent, faultBucketErrors, faultBucketNoReply:
		count = pick(2, serverCount, serverCount)
	case faultBucketHung, faultBucketLate, faultBucketTwice:
		count = serverCount
	case faultTransfer:
		f.For, count = s.tick, 1
	case faultVanishSome, faultVanishAll:
		count = 0
	case faultRivalEmpty:
		f.At, f.For, count = s.tick, rivalsStay*s.tick, 0
	case faultRivalCopy:
		f.At, f.For, count = s.tick, rivalsStay*s.tick, 1
	case faultGreedy:
		f.Greedy, count = s.random.Perm(len(greedy.All))[:greedyAtOnce], 1
	case faultGreedyAlone:
		f.At, f.For, f.Greedy, count = 0, longestFault*s.tick, s.random.Perm(len(greedy.All))[:greedyAtOnce], 1
	case faultClockJump:
		f.Offset = clockOffsets[s.random.IntN(len(clockOffsets))] * time.Duration(pick(-1, 1))
	case faultBlackHole, faultReset, faultFlap, faultLossy:
		f.Others = ids[count:]
	case faultDepose: // It comes first, while that server still leads.
		f.At, f.For, f.Targets, f.Others = 0, longestFault*s.tick, ranked[:1], ranked[1:]
		return f
	case faultPartial: // Some reach both sides.
		f.Others = ids[count : serverCount-pick(1, 2)]
	case faultOneWay:
		count = pick(1, 2, 3, 4)
		f.Others = ids[count:]
		if pick(0, 1) == 1 {
			f.Targets, f.Others = f.Others, ids[:count]
			return f
		}
	}
	f.Targets = ids[:min(count, len(ids))]
	return f
}

func (r faultRound) has(is func(faultKind) bool) bool {
	return slices.ContainsFunc(r, func(f *fault) bool { return is(f.Kind) })
}

// admits reports whether f can join the round.
func (r faultRound) admits(f *fault, isSync bool) bool {
	if f.Kind.isRival() { // It may rightly replace servers that other faults have stopped.
		return len(r) == 0
	}
	if r = append(slices.Clip(r), f); r.has(faultKind.isJudged) {
		return len(r) == 1
	}
	lost, reconfigs, rollBacks, upheavals := map[int]bool{}, 0, 0, 0
	for _, g := range r {
		if g != f && g.Kind.takesProcess() && f.Kind.takesProcess() && g.overlaps(f) {
			return false
		}
		if g.Kind.takesDisk() && f.Kind.takesDisk() && (g.precedesRollBack(f) || f.precedesRollBack(g)) {
			return false
		}
		if g.Kind.isReconfig() {
			reconfigs++
		}
		if g.Kind == faultRollBack {
			rollBacks++
		}
		if !g.Kind.sparesPeers() {
			upheavals++
		}
		if g.Kind.takesDisk() {
			for _, id := range g.Targets {
				lost[id] = true
			}
		}
	}
	switch {
	case isSync && reconfigs == 0 && !r.has(faultKind.isVanishing):
		return true // The bucket has all that was acknowledged.
	case rollBacks > 0: // Such a member votes as if it had forgotten nothing, so no election may need it.
		return upheavals == 1 && !isSync
	}
	// Five voters can spare two disks, and the three or four of a reconfig, one.
	return reconfigs <= 1 && len(lost) <= 2-reconfigs
}

// precedesRollBack reports whether a fork after f could leave g with a backup of an earlier timeline.
func (f *fault) precedesRollBack(g *fault) bool { return g.Kind == faultRollBack && f.At+f.For <= g.At }

func (f *fault) overlaps(g *fault) bool {
	return f.At <= g.At+g.For && g.At <= f.At+f.For &&
		slices.ContainsFunc(f.Targets, func(id int) bool { return slices.Contains(g.Targets, id) })
}

// faultStep is the moment when a fault begins or ends.
type faultStep struct {
	*fault
	When   time.Duration
	Begins bool
}

// Steps returns the round's steps in their order. A flapping partition has many.
func (r faultRound) Steps() (steps []faultStep) {
	for _, f := range r {
		span := f.For
		if f.Kind == faultFlap {
			span = flapEvery
		}
		for at := f.At; at < f.At+f.For; at += 2 * span {
			steps = append(steps, faultStep{f, at, true}, faultStep{f, at + span, false})
		}
	}
	slices.SortStableFunc(steps, func(a, b faultStep) int { return cmp.Compare(a.When, b.When) })
	return steps
}
