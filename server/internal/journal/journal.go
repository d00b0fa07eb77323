// Package journal is the chain's sync stage: group commit. One write and one
// sync serve a whole batch, and the next batch fills meanwhile.
//
// Invariant: a batch is reported only after the log has synced it. After a
// failure nothing is reported or retried: the kernel may have dropped the
// pages, so a second sync that succeeds would prove nothing.
package journal

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/wal"
)

// These keep a burst of large writes from pinning its memory.
const (
	maxKeptBuffer  = 2 << 20
	maxKeptBuffers = 3
)

// Log stores batches.
type Log interface {
	// Append returns once the records, first to last, are durable.
	Append(records []byte, first, last int64) error
}

// Batch is a run of proposals that were synced together.
type Batch struct {
	First, Last int64
	Count       int
	Records     []byte
	opened      time.Time
}

// Journal queues proposals for one goroutine, [Journal.Run], to log.
type Journal struct {
	cfg     config.Storage
	log     Log
	kick    base.Signal
	metrics *metrics.Disk

	mu      sync.Mutex
	batches []Batch // Only the last is not full.
	spare   [][]byte
}

// New returns a journal that writes to log.
func New(cfg config.Storage, log Log, m *metrics.Disk) *Journal {
	return &Journal{cfg: cfg, log: log, kick: base.NewSignal(), metrics: m}
}

// Propose copies a transaction into the next batch. Calls come in zxid order.
func (j *Journal) Propose(record wal.Record) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if n := len(j.batches); n == 0 || j.isFull(&j.batches[n-1]) {
		j.batches = append(j.batches, Batch{First: record.Zxid(), Records: j.takeSpare(), opened: time.Now()})
	}
	batch := &j.batches[len(j.batches)-1]
	batch.Last, batch.Records = record.Zxid(), wal.AppendRecord(batch.Records, record)
	batch.Count++
}

func (j *Journal) isFull(b *Batch) bool { return b.Count == j.cfg.MaxBatch }

// Flush says that a burst of proposals is complete. It does not wait.
func (j *Journal) Flush() { j.kick.Send() }

// Run logs batches and passes each to synced, until ctx ends or either fails.
func (j *Journal) Run(ctx context.Context, synced func(Batch) error) error {
	var lastSync time.Time
	for {
		for j.waiting() == 0 {
			select {
			case <-j.kick:
			case <-ctx.Done():
				return nil
			}
		}
		if j.cfg.FlushDelay > 0 {
			j.linger(lastSync.Add(j.cfg.FlushDelay))
		}
		runtime.Gosched() // Connections that are ready to run then join this batch.
		batch, queued := j.take()
		taken := time.Now()
		if err := j.log.Append(batch.Records, batch.First, batch.Last); err != nil {
			return err
		}
		lastSync = time.Now()
		j.measure(batch, queued, taken, lastSync)
		if err := synced(batch); err != nil {
			return err
		}
		j.metrics.SyncTime.Observe(time.Since(taken))
		j.recycle(batch.Records)
	}
}

// waiting returns the size of the next batch.
func (j *Journal) waiting() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.batches) == 0 {
		return 0
	}
	return j.batches[0].Count
}

// linger lets the batch grow until it is full, the deadline passes, or
// proposals pause for the poll time.
func (j *Journal) linger(deadline time.Time) {
	for j.waiting() != j.cfg.MaxBatch {
		wait := min(j.cfg.QueuePollTime, time.Until(deadline))
		if wait <= 0 {
			return
		}
		select {
		case <-j.kick:
		case <-time.After(wait):
			return
		}
	}
}

// take also returns how many proposals were queued, the batch's included.
func (j *Journal) take() (batch Batch, queued int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := range j.batches {
		queued += j.batches[i].Count
	}
	batch = j.batches[0]
	j.batches = slices.Delete(j.batches, 0, 1)
	return batch, queued
}

func (j *Journal) measure(batch Batch, queued int, taken, synced time.Time) {
	m := j.metrics
	m.SyncQueued.Add(batch.Count)
	m.SyncQueueSize.Observe(queued)
	m.SyncBatchSize.Observe(batch.Count)
	m.SyncQueueTime.Observe(taken.Sub(batch.opened))
	m.SyncFlushTime.Observe(synced.Sub(taken))
	m.SyncQueueAndFlushTime.Observe(synced.Sub(batch.opened))
}

func (j *Journal) recycle(buffer []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if cap(buffer) <= maxKeptBuffer && len(j.spare) < maxKeptBuffers {
		j.spare = append(j.spare, buffer[:0])
	}
}

func (j *Journal) takeSpare() (buffer []byte) {
	if last := len(j.spare) - 1; last >= 0 {
		buffer = j.spare[last]
		j.spare = slices.Delete(j.spare, last, last+1)
	}
	return buffer
}
