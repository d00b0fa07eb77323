package base

import (
	"math/rand/v2"
	"slices"
)

// Least keeps the first few of many items, in time that grows only with their number.
type Least[T any] struct {
	limit int
	order func(a, b T) int
	items []T // Twice the limit at most.
	seen  int
	isCut bool // Nothing after items[limit-1] can be among the first.
}

// NewLeast returns one that keeps limit items, which must be at least 1.
func NewLeast[T any](limit int, order func(a, b T) int) *Least[T] {
	return &Least[T]{limit: limit, order: order}
}

// Grow makes room for count more items.
func (l *Least[T]) Grow(count int) { l.items = slices.Grow(l.items, count) }

// Add offers an item.
func (l *Least[T]) Add(item T) {
	if l.seen++; l.isCut && l.order(item, l.items[l.limit-1]) >= 0 {
		return
	}
	if l.items = append(l.items, item); len(l.items) == 2*l.limit {
		l.cut()
	}
}

// Sorted returns the first items, and how many others were added.
func (l *Least[T]) Sorted() (first []T, more int) {
	slices.SortFunc(l.items, l.order) // A cut would undo any order that they came in.
	first = l.items[:min(len(l.items), l.limit)]
	return first, l.seen - len(first)
}

// cut is a quickselect. To sort here would cost ten times as much for items that come last first.
func (l *Least[T]) cut() {
	items, last := l.items, l.limit-1
	for low, high := 0, len(items)-1; low < high; {
		pivot, i, j := items[low+rand.IntN(high-low+1)], low, high
		for ; i <= j; i, j = i+1, j-1 {
			for l.order(items[i], pivot) < 0 {
				i++
			}
			for l.order(items[j], pivot) > 0 {
				j--
			}
			if i > j {
				break
			}
			items[i], items[j] = items[j], items[i]
		}
		if j < last {
			low = i
		}
		if last < i {
			high = j
		}
	}
	l.items, l.isCut = items[:l.limit], true
}
