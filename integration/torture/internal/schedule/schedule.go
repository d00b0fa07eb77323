// Package schedule draws rounds of overlapping faults from a seed.
//
// Invariant: a round leaves a quorum of intact disks in every membership that it
// can bring about, so Paddock must lose nothing to it.
package schedule

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"
)

// Kind is a kind of fault.
type Kind string

// Kinds. A partition lies between a fault's Targets and its Others.
const (
	Kill  Kind = "kill"
	Stop  Kind = "clean stop"
	Pause Kind = "pause"
	Wipe  Kind = "wipe"

	BlackHole Kind = "partition, silent"
	Depose    Kind = "partition, of the leader" // It is silent, and long enough for the others to elect.
	Reset     Kind = "partition, with resets"
	OneWay    Kind = "partition, one-way"
	Flap      Kind = "partition, flapping"
	Partial   Kind = "partition, partial"
	Lossy     Kind = "packet loss"
	NoClients Kind = "clients cut off"

	ClockJump Kind = "clock jump" // It is not undone.
	Remove    Kind = "reconfig, removal"
	Demote    Kind = "reconfig, to observer"

	BucketSilent  Kind = "bucket, silent"
	BucketErrors  Kind = "bucket, errors"
	BucketNoReply Kind = "bucket, lost replies"
)

// Kinds lists them all.
var Kinds = []Kind{
	Kill, Stop, Pause, Wipe, BlackHole, Depose, Reset, OneWay, Flap, Partial, Lossy, NoClients,
	ClockJump, Remove, Demote, BucketSilent, BucketErrors, BucketNoReply,
}

// favourites are dealt more than once from each deck.
var favourites = []Kind{Kill, Kill, Wipe, Depose, Reset}

func (k Kind) takesProcess() bool { return k == Kill || k == Stop || k == Pause || k == Wipe }
func (k Kind) isReconfig() bool   { return k == Remove || k == Demote }
func (k Kind) sparesApache() bool { return k == Kill || k == Stop || k == Wipe || k == ClockJump }

// Fault is something that goes wrong for a while.
type Fault struct {
	Kind            Kind
	At, For         time.Duration // At counts from the start of the round.
	Targets, Others []int         // Server ids.
	Offset          time.Duration // Of a clock, from the true time.
}

func (f *Fault) String() string {
	text := fmt.Sprintf("at %v for %v: %s %v", f.At, f.For, f.Kind, f.Targets)
	if f.Others != nil {
		text += fmt.Sprint(" from ", f.Others)
	}
	if f.Offset != 0 {
		text += fmt.Sprint(" to ", f.Offset)
	}
	return text
}

// Cast is the five servers as a round finds them.
type Cast struct {
	Leader int
	Apache []int
}

// Servers is how many there are. Their ids start at 1.
const Servers = 5

const (
	maxFaults   = 5  // In a round.
	latestStart = 9  // Ticks.
	longest     = 13 // Ticks.
	flapEvery   = 130 * time.Millisecond
)

var offsets = []time.Duration{700 * time.Millisecond, 20 * time.Minute, 3 * time.Hour, 400 * 24 * time.Hour}

// Schedule is an endless series of rounds.
type Schedule struct {
	random *rand.Rand
	tick   time.Duration
	deck   []Kind // Dealt from the front, so that a short run meets every kind.
}

// New returns the schedule of a seed, for servers with this tick.
func New(seed uint64, tick time.Duration) *Schedule {
	return &Schedule{random: rand.New(rand.NewPCG(seed, 0)), tick: tick}
}

// Round is faults that begin with all servers serving, and have all ended when it ends.
type Round []*Fault

// Next draws a round. Its targets depend on who leads.
func (s *Schedule) Next(cast Cast) (round Round) {
	ranked := []int{cast.Leader}
	for id := 1; id <= Servers; id++ {
		if id != cast.Leader {
			ranked = append(ranked, id)
		}
	}
	for range 1 + s.random.IntN(maxFaults) {
		if len(s.deck) == 0 {
			s.deck = slices.Concat(Kinds, favourites)
			shuffle(s.random, s.deck)
		}
		f := s.draw(s.deck[0], ranked, cast.Apache)
		if !round.admits(f) {
			break // Its kind opens the next round.
		}
		round, s.deck = append(round, f), s.deck[1:]
	}
	return round
}

func shuffle[T any](random *rand.Rand, list []T) {
	random.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

func (s *Schedule) draw(kind Kind, ranked, apache []int) *Fault {
	upTo := func(limit time.Duration) time.Duration {
		return time.Duration(s.random.Int64N(int64(limit))).Truncate(time.Millisecond)
	}
	pick := func(counts ...int) int { return counts[s.random.IntN(len(counts))] }
	f := &Fault{Kind: kind, At: upTo(latestStart * s.tick), For: time.Millisecond + upTo(longest*s.tick)}

	ids := slices.Clone(ranked)
	shuffle(s.random, ids[s.random.IntN(2):]) // Half the time, the leader stays first.
	if kind.sparesApache() {
		ids = slices.DeleteFunc(ids, func(id int) bool { return slices.Contains(apache, id) })
	}
	count := pick(1, 1, 2)
	switch kind {
	case Kill, Stop, Pause:
		count = pick(1, 1, 1, 2, 2, 3, Servers)
	case BucketSilent, BucketErrors, BucketNoReply:
		count = pick(2, Servers, Servers)
	case ClockJump:
		f.Offset = offsets[s.random.IntN(len(offsets))] * time.Duration(pick(-1, 1))
	case BlackHole, Reset, Flap, Lossy:
		f.Others = ids[count:]
	case Depose: // It comes first, while that server still leads.
		f.At, f.For, f.Targets, f.Others = 0, longest*s.tick, ranked[:1], ranked[1:]
		return f
	case Partial: // Some reach both sides.
		f.Others = ids[count : Servers-pick(1, 2)]
	case OneWay:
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

// admits reports whether f can join the round.
func (r Round) admits(f *Fault) bool {
	wiped, reconfigs := map[int]bool{}, 0
	for _, g := range append(slices.Clip(r), f) {
		if g != f && g.Kind.takesProcess() && f.Kind.takesProcess() && g.overlaps(f) {
			return false
		}
		if g.Kind.isReconfig() {
			reconfigs++
		}
		if g.Kind == Wipe {
			for _, id := range g.Targets {
				wiped[id] = true
			}
		}
	}
	// Five voters can spare two disks, and the three or four of a reconfig, one.
	return reconfigs <= 1 && len(wiped) <= 2-reconfigs
}

func (f *Fault) overlaps(g *Fault) bool {
	return f.At <= g.At+g.For && g.At <= f.At+f.For &&
		slices.ContainsFunc(f.Targets, func(id int) bool { return slices.Contains(g.Targets, id) })
}

// Step is the moment when a fault begins or ends.
type Step struct {
	*Fault
	When   time.Duration
	Begins bool
}

// Steps returns the round's steps in their order. A flapping partition has many.
func (r Round) Steps() (steps []Step) {
	for _, f := range r {
		span := f.For
		if f.Kind == Flap {
			span = flapEvery
		}
		for at := f.At; at < f.At+f.For; at += 2 * span {
			steps = append(steps, Step{f, at, true}, Step{f, at + span, false})
		}
	}
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Compare(a.When, b.When) })
	return steps
}
