package chain

import "weak"

// fifo is a ring that grows, so a steady stream of requests allocates nothing.
type fifo[T any] struct {
	ring        []T // Its length is a power of two.
	head, count int
	deepest     int               // The highest count in this ring.
	spare       weak.Pointer[[]T] // A ring that was given up, until it is collected.
}

// maxIdleRing is the largest ring kept while empty.
const maxIdleRing = 4096

func (q *fifo[T]) len() int { return q.count }

// push adds a zero element. The pointer is valid until the next push.
func (q *fifo[T]) push() *T {
	if q.count == len(q.ring) {
		q.grow()
	}
	q.count++
	q.deepest = max(q.deepest, q.count)
	return q.back()
}

func (q *fifo[T]) grow() {
	if spare := q.spare.Value(); spare != nil {
		*q = fifo[T]{ring: *spare}
		return
	}
	grown := make([]T, max(2*len(q.ring), 1))
	copy(grown[copy(grown, q.ring[q.head:]):], q.ring[:q.head])
	q.ring, q.head = grown, 0
}

func (q *fifo[T]) at(i int) *T { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

func (q *fifo[T]) back() *T { return q.at(q.count - 1) }

func (q *fifo[T]) front() *T { return &q.ring[q.head] }

func (q *fifo[T]) pop() {
	clear(q.ring[q.head : q.head+1])
	q.head = (q.head + 1) & (len(q.ring) - 1)
	q.count--
	q.trim(maxIdleRing)
}

// trim gives up an empty ring that is longer than most. If that length was needed, the next push
// may take it back: a deep pipeline often runs dry, and its rings would be most of the server's garbage.
func (q *fifo[T]) trim(most int) {
	if q.count > 0 || len(q.ring) <= most {
		return
	}
	var spare weak.Pointer[[]T]
	if q.deepest > most {
		spare = weak.Make(new(q.ring))
	}
	*q = fifo[T]{spare: spare}
}
