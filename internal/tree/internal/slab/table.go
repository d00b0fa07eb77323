package slab

import (
	"iter"
	"math/bits"
	"slices"
	"sync/atomic"
)

const (
	// pageSize makes a page of each kind of item fill one of the allocator's classes.
	pageSize = 512
	// bookSize keeps a freeze of 100 million items to 1,500 pointers.
	bookSize = 128
)

// table numbers its items, and keeps them in pages and those in books. Each is
// copied on its first write after a freeze, and a page is dropped once it is empty.
type table[T any] struct {
	books []*book[T]

	// A frozen table has none of these.
	generation atomic.Uint64
	taken      []occupancy // Of each page.
	open       []uint32    // The pages that have room.
	spare      uint32      // The page that was last emptied, which is kept for the next item.
	count      int
}

type book[T any] struct {
	pages       [bookSize]*[pageSize]T
	generations [bookSize]uint64
	generation  uint64
}

// occupancy has a bit for each item of a page.
type occupancy [pageSize / 64]uint64

// firstFree returns pageSize if there is none.
func (o *occupancy) firstFree() uint32 {
	for i, word := range o {
		if ^word != 0 {
			return uint32(64*i + bits.TrailingZeros64(^word))
		}
	}
	return pageSize
}

// freeze counts as a read.
func (t *table[T]) freeze() table[T] {
	t.generation.Add(1)
	return table[T]{books: slices.Clone(t.books)}
}

func (t *table[T]) read(i uint32) *T {
	return &t.books[i/pageSize/bookSize].pages[i/pageSize%bookSize][i%pageSize]
}

func (t *table[T]) edit(i uint32) *T {
	page := i / pageSize
	if b := t.books[page/bookSize]; b.generations[page%bookSize] != t.generation.Load() {
		copied := *b.pages[page%bookSize]
		t.setPage(page, &copied)
	}
	return t.read(i)
}

func (t *table[T]) setPage(page uint32, items *[pageSize]T) {
	b, generation := t.books[page/bookSize], t.generation.Load()
	if b.generation != generation {
		b = &book[T]{b.pages, b.generations, generation}
		t.books[page/bookSize] = b
	}
	b.pages[page%bookSize], b.generations[page%bookSize] = items, generation
}

func (t *table[T]) has(i uint32) bool { return t.taken[i/pageSize][i%pageSize/64]&(1<<(i%64)) != 0 }

// add returns the number of the new item. The first is 0.
func (t *table[T]) add(item T) uint32 {
	if len(t.open) == 0 {
		if len(t.taken)%bookSize == 0 {
			t.books = append(t.books, new(book[T]))
		}
		t.open, t.taken = append(t.open, uint32(len(t.taken))), append(t.taken, occupancy{})
	}
	page := t.open[len(t.open)-1]
	if t.books[page/bookSize].pages[page%bookSize] == nil {
		t.setPage(page, new([pageSize]T))
	}
	taken := &t.taken[page]
	i := taken.firstFree()
	if taken[i/64] |= 1 << (i % 64); taken.firstFree() == pageSize {
		t.open = t.open[:len(t.open)-1]
	}
	t.count++
	*t.edit(page*pageSize + i) = item
	return page*pageSize + i
}

func (t *table[T]) remove(i uint32) {
	var zero T
	*t.edit(i) = zero
	t.count--
	page := i / pageSize
	taken := &t.taken[page]
	if taken.firstFree() == pageSize {
		t.open = append(t.open, page)
	}
	if taken[i%pageSize/64] &^= 1 << (i % 64); *taken == (occupancy{}) && page != t.spare {
		if t.taken[t.spare] == (occupancy{}) {
			t.setPage(t.spare, nil)
		}
		t.spare = page
	}
}

// limit is above every number.
func (t *table[T]) limit() int { return len(t.books) * bookSize * pageSize }

// all yields every item, and zero ones in some of the places that are free.
func (t *table[T]) all() iter.Seq2[uint32, *T] {
	return func(yield func(uint32, *T) bool) {
		for page := range uint32(len(t.books) * bookSize) {
			items := t.books[page/bookSize].pages[page%bookSize]
			for i := uint32(0); items != nil && i < pageSize; i++ {
				if !yield(page*pageSize+i, &items[i]) {
					return
				}
			}
		}
	}
}
