package wal

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// This file is group commit: one write and one sync serve a whole batch, and the next batch fills meanwhile.

// buffers are those of batches. In a pool, a burst of large writes reuses them, and pins none once it is over.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Batch describes a run of records that were committed together.
type Batch struct {
	First, Last  int64 // Zxids.
	Count, Bytes int
	// Queued is how many records were waiting when it was taken, its own included.
	Queued int
	// Its first record came at Opened, its write began at Taken, and it was stored at Synced.
	Opened, Taken, Synced time.Time

	records *[]byte
}

// Append copies records into the next batch. They come in zxid order.
func (w *Writer) Append(records ...Record) {
	w.queue.mu.Lock()
	defer w.queue.mu.Unlock()
	for _, r := range records {
		w.queue.add(r, w.options.MaxBatch)
	}
}

// Flush wakes [Writer.Commit] after a burst of appends. It does not wait.
func (w *Writer) Flush() { w.flushed.Send() }

// Commit waits for a batch, and returns once that is durable. It returns ctx's
// error only when no record is waiting. One goroutine makes all the calls.
func (w *Writer) Commit(ctx context.Context) (Batch, error) {
	for w.queue.nextCount() == 0 {
		select {
		case <-w.flushed:
		case <-ctx.Done():
			return Batch{}, ctx.Err()
		}
	}
	if w.options.FlushDelay > 0 {
		w.linger(w.lastCommit.Add(w.options.FlushDelay))
	}
	runtime.Gosched() // Goroutines that are ready to append then join this batch.
	b := w.queue.take()
	b.Taken = time.Now()
	if err := w.withLog(func() error { return w.store(&b) }); err != nil {
		return Batch{}, err
	}
	w.lastCommit = time.Now()
	if cap(*b.records) <= max(base.MaxIdleBuffer, 8*len(*b.records)) {
		defer buffers.Put(b.records)
	}
	b.Bytes, b.Synced, b.records = len(*b.records), w.lastCommit, nil
	return b, nil
}

// linger lets the batch grow until it is full, the deadline passes, or appends pause for the poll time.
func (w *Writer) linger(deadline time.Time) {
	for w.queue.nextCount() != w.options.MaxBatch {
		wait := min(w.options.PollTime, time.Until(deadline))
		if wait <= 0 {
			return
		}
		select {
		case <-w.flushed:
		case <-time.After(wait):
			return
		}
	}
}

// queue holds the batches that are yet to be written. Its own lock lets appends go on during a sync.
type queue struct {
	mu      sync.Mutex
	batches []Batch // All but the last are full.
}

// add needs the lock.
func (q *queue) add(r Record, maxCount int) {
	if n := len(q.batches); n == 0 || q.batches[n-1].Count == maxCount {
		records := buffers.Get().(*[]byte)
		*records = (*records)[:0]
		q.batches = append(q.batches, Batch{First: r.Zxid(), Opened: time.Now(), records: records})
	}
	b := &q.batches[len(q.batches)-1]
	b.Last, *b.records = r.Zxid(), AppendRecord(*b.records, r)
	b.Count++
}

// nextCount returns how many records the next batch has so far.
func (q *queue) nextCount() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.batches) == 0 {
		return 0
	}
	return q.batches[0].Count
}

func (q *queue) take() Batch {
	q.mu.Lock()
	defer q.mu.Unlock()
	b := q.batches[0]
	for i := range q.batches {
		b.Queued += q.batches[i].Count
	}
	q.batches = slices.Delete(q.batches, 0, 1)
	return b
}
