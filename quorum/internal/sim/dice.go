package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

// dice is a run's only source of chance.
type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, seed))} }

// oneIn is true once in n calls, or never if n is 0.
func (d dice) oneIn(n int) bool { return n > 0 && d.IntN(n) == 0 }

// between includes both ends.
func (d dice) between(least, most int) int { return least + d.IntN(most-least+1) }

// upTo returns a positive time, any as likely as another.
func (d dice) upTo(most time.Duration) time.Duration { return 1 + time.Duration(d.Int64N(int64(most))) }

// span returns a time of any order of magnitude, as races happen at every scale.
func (d dice) span(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), d.Float64()))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
