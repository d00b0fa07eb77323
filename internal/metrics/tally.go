package metrics

import (
	"math"
	"math/bits"
	"time"
)

// Each doubling is cut into 1<<precision buckets, so a quantile is within 1/32 of the truth.
const precision = 4

// Tally collects values on a hot path, under a lock that its owner holds anyway,
// until a [Summary] or a [Timer] takes them. The zero Tally is empty.
type Tally struct {
	count    int64
	sum      float64 // Nanoseconds would overflow an integer within months.
	min, max int64
	buckets  []int64
}

// Add adds a value.
func (t *Tally) Add(value int) { t.add(int64(value), 1) }

// AddEach adds a duration that several things took.
func (t *Tally) AddEach(d time.Duration, things int) { t.add(int64(d), things) }

func (t *Tally) add(value int64, times int) {
	if times == 0 {
		return
	}
	value = max(value, 0) // Another server's clock may be ahead.
	t.extend(value, value, bucketOf(value)+1)
	t.count += int64(times)
	t.sum += float64(value) * float64(times)
	t.buckets[bucketOf(value)] += int64(times)
}

func (t *Tally) take(from *Tally) {
	if from.count == 0 {
		return
	}
	t.extend(from.min, from.max, len(from.buckets))
	t.count += from.count
	t.sum += from.sum
	for i, n := range from.buckets {
		t.buckets[i] += n
	}
	clear(from.buckets)
	*from = Tally{buckets: from.buckets}
}

func (t *Tally) extend(least, most int64, buckets int) {
	if t.count == 0 || least < t.min {
		t.min = least
	}
	t.max = max(t.max, most)
	if missing := buckets - len(t.buckets); missing > 0 {
		t.buckets = append(t.buckets, make([]int64, missing)...)
	}
}

func bucketOf(value int64) int {
	shift := max(bits.Len64(uint64(value))-precision-1, 0)
	return shift<<precision + int(value>>shift)
}

func middleOf(bucket int) int64 {
	shift := max(bucket>>precision-1, 0)
	return int64(bucket-shift<<precision)<<shift + 1<<shift/2
}

// Spread describes the values of a summary. The quantiles are of recent values
// alone, and NaN if there are none.
type Spread struct {
	Count                    int64
	Sum, Min, Max            float64
	P50, P90, P95, P99, P999 float64
}

// spread leaves the values that were in the buckets before out of the quantiles.
func (t *Tally) spread(before []int64, unit float64) Spread {
	recent := append([]int64(nil), t.buckets...)
	count := t.count
	for i, n := range before {
		recent[i] -= n
		count -= n
	}
	quantile := func(q float64) float64 {
		rank := int64(math.Ceil(q * float64(count)))
		for bucket, n := range recent {
			rank -= n
			if rank <= 0 && n > 0 {
				return float64(min(max(middleOf(bucket), t.min), t.max)) / unit
			}
		}
		return math.NaN()
	}
	return Spread{
		Count: t.count, Sum: t.sum / unit, Min: float64(t.min) / unit, Max: float64(t.max) / unit,
		P50: quantile(0.5), P90: quantile(0.9), P95: quantile(0.95), P99: quantile(0.99), P999: quantile(0.999),
	}
}
