package sim

import (
	"math"
	"math/rand/v2"
	"time"
)

// random is a run's only source of randomness.
type random struct{ *rand.Rand }

func newRandom(seed uint64) random { return random{rand.New(rand.NewPCG(seed, seed))} }

// oneIn is true once in n calls, or never if n is 0.
func (r random) oneIn(n int) bool { return n > 0 && r.IntN(n) == 0 }

// between includes both ends.
func (r random) between(least, most int) int { return least + r.IntN(most-least+1) }

// upTo returns a positive time, any as likely as another.
func (r random) upTo(most time.Duration) time.Duration {
	return 1 + time.Duration(r.Int64N(int64(most)))
}

// span returns a time of any order of magnitude, as races happen at every scale.
func (r random) span(least, most time.Duration) time.Duration {
	return time.Duration(float64(least) * math.Pow(float64(most)/float64(least), r.Float64()))
}

func pick[T any](r random, choices ...T) T { return choices[r.IntN(len(choices))] }
