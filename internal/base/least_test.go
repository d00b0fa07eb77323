package base

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestLeastKeepsWhatASortWould(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		limit, items := 1+random.IntN(20), make([]int, random.IntN(200))
		least, values := NewLeast(limit, cmp.Compare[int]), 1+random.IntN(300)
		for i := range items {
			items[i] = random.IntN(values)
			least.Add(items[i])
		}
		want := slices.Sorted(slices.Values(items))[:min(limit, len(items))]
		if got, more := least.Sorted(); !slices.Equal(got, want) || more != len(items)-len(want) {
			t.Fatalf("the first %d of %v are %v and %d more, want %v", limit, items, got, more, want)
		}
	}
}

func TestLeastComparesEachItemOnlyAFewTimesThoughTheyComeLastFirst(t *testing.T) {
	const count = 200_000
	var compared int
	least := NewLeast(count/50, func(a, b int) int { compared++; return cmp.Compare(a, b) })
	for i := range count {
		least.Add(-i)
	}
	if least.Sorted(); compared > 12*count {
		t.Errorf("%d comparisons for %d items", compared, count)
	}
}
