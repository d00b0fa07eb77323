package base

import (
	"sync"
	"time"
)

// This file takes slow output away from code that holds locks: the
// server's log and its audit log each pass through a [WriteQueue].
//
// Invariant: adding never waits for the output, and items are written in order.

const (
	batchBytes = 64 << 10
	// drainTimeout is how long [WriteQueue.Drain] waits for one batch.
	drainTimeout = 5 * time.Second
)

// WriteQueue is safe for concurrent use. It has a goroutine only while it has items, and
// no bound: its user must hold back or drop what would make [WriteQueue.Backlog] too large.
type WriteQueue[T any] struct {
	write func([]T)

	mu      sync.Mutex
	batches []*batch[T] // The first is being written.
	bytes   int
}

type batch[T any] struct {
	items   []T
	bytes   int
	began   time.Time
	written chan struct{}
}

// NewWriteQueue returns a queue that passes its items to write, a batch at a time.
func NewWriteQueue[T any](write func([]T)) *WriteQueue[T] { return &WriteQueue[T]{write: write} }

// Add queues an item that holds about so many bytes. The channel closes once it has been written.
func (q *WriteQueue[T]) Add(item T, bytes int) (written <-chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := len(q.batches)
	if n < 2 || q.batches[n-1].bytes >= batchBytes {
		q.batches = append(q.batches, &batch[T]{began: time.Now(), written: make(chan struct{})})
	}
	last := q.batches[len(q.batches)-1]
	last.items, last.bytes, q.bytes = append(last.items, item), last.bytes+bytes, q.bytes+bytes
	if n == 0 {
		go q.writeFrom(last)
	}
	return last.written
}

func (q *WriteQueue[T]) writeFrom(b *batch[T]) {
	for ; b != nil; b = q.advance() {
		q.write(b.items)
	}
}

// advance retires the first batch, and returns the next or nil.
func (q *WriteQueue[T]) advance() *batch[T] {
	q.mu.Lock()
	defer q.mu.Unlock()
	close(q.batches[0].written)
	q.bytes -= q.batches[0].bytes
	if q.batches[0], q.batches = nil, q.batches[1:]; len(q.batches) == 0 {
		return nil
	}
	return q.batches[0]
}

// Backlog is what a queue has yet to write.
type Backlog struct {
	Bytes int
	Age   time.Duration // Of the oldest item.
	// Shrunk closes once some of it has been written. It is nil if there is none.
	Shrunk <-chan struct{}
}

// Backlog returns what has yet to be written.
func (q *WriteQueue[T]) Backlog() Backlog {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		return Backlog{}
	}
	return Backlog{q.bytes, time.Since(q.batches[0].began), q.batches[0].written}
}

// Drain waits until all is written. It reports false if the output stalls first.
func (q *WriteQueue[T]) Drain() bool {
	for left := q.Backlog(); left.Shrunk != nil; left = q.Backlog() {
		select {
		case <-left.Shrunk:
		case <-time.After(drainTimeout):
			return false
		}
	}
	return true
}
