package wal

import (
	"errors"
	"io"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// smallBatch is the size under which a sync costs more than the bytes that it stores.
const smallBatch = 32 << 10

// zeros is written ahead of small batches.
var zeros [256 << 10]byte

// ErrClosed means that a [Writer] has been closed, or failed earlier.
var ErrClosed = errors.New("the log is closed")

// Options tunes a [Writer]. The zero value syncs each batch at once, and sets no limits.
type Options struct {
	Preallocate int64 // The step, in bytes, by which space is reserved for a file.
	SizeLimit   int64 // The size past which a file is rolled.
	NoSync      bool  // Sync only at a roll, so that a power cut can lose committed records.
	MaxBatch    int   // The most records in a batch.
	// A batch waits until FlushDelay after the one before, unless it fills or appends pause for PollTime.
	FlushDelay, PollTime time.Duration
}

// Dir is where a [Writer] keeps its files. The writer makes one call at a time.
type Dir interface {
	// Create durably makes a new file, called [Name], that holds what [AppendHeader] gives.
	Create(firstZxid int64) (WritableFile, error)
	// Synced is told of each sync of a file.
	Synced(Sync) error
	io.Closer
}

// WritableFile is a log file that is open for writing.
type WritableFile interface {
	io.WriterAt
	io.Closer
	// Reserve sets zeroed space aside up to size, if the file system can.
	Reserve(size int64)
	Truncate(size int64) error
	Sync() error
}

// Sync describes one sync of a file.
type Sync struct {
	Last, Size int64 // The zxid of the file's last record, and where that ends.
	Took       time.Duration
	Final      bool // The file is being rolled.
}

// Writer appends records to preallocated files, in batches. Like Apache, it never
// adds to a file from an earlier run. It is safe for concurrent use.
type Writer struct {
	options    Options
	queue      queue
	flushed    base.Signal
	lastCommit time.Time

	mu       sync.Mutex
	dir      Dir          // Nil unless the writer is open.
	file     WritableFile // Nil between files.
	size     int64        // Where the file's records end.
	zeroed   int64        // Where the zeros written after them end.
	reserved int64        // Where the space set aside for the file ends.
	last     int64        // The zxid of its last record.
}

// NewWriter returns a writer that is closed until [Writer.Open].
func NewWriter(o Options) *Writer { return &Writer{options: o, flushed: base.NewSignal()} }

// Open gives a new or closed writer the directory for its next files.
func (w *Writer) Open(dir Dir) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dir = dir
}

// Roll trims, syncs and closes the current file. The next batch begins another.
func (w *Writer) Roll() error { return w.withLog(w.roll) }

// Close rolls, and closes the directory. It leaves records that wait for [Writer.Commit] in the queue.
func (w *Writer) Close() error {
	return w.withLog(func() error {
		if err := w.roll(); err != nil {
			return err
		}
		return w.release()
	})
}

// withLog closes the writer at its first failure.
func (w *Writer) withLog(use func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.dir == nil {
		return ErrClosed
	}
	err := use()
	if err != nil && w.dir != nil {
		_ = w.release() // The first error is the one to report.
	}
	return err
}

func (w *Writer) release() error {
	dir, file := w.dir, w.file
	w.dir, w.file = nil, nil
	if file != nil {
		return errors.Join(file.Close(), dir.Close())
	}
	return dir.Close()
}

func (w *Writer) store(b *Batch) error {
	if w.file == nil {
		file, err := w.dir.Create(b.First)
		if err != nil {
			return err
		}
		w.file, w.size, w.zeroed, w.reserved = file, headerSize, 0, 0
	}
	if err := w.write(*b.records); err != nil {
		return err
	}
	w.last = b.Last
	if !w.options.NoSync {
		if err := w.sync(false); err != nil {
			return err
		}
	}
	if limit := w.options.SizeLimit; limit > 0 && w.size > limit {
		return w.roll()
	}
	return nil
}

// write goes to reserved space, so that a sync seldom has a new size to store.
func (w *Writer) write(b []byte) error {
	end := w.size + int64(len(b))
	if step := w.options.Preallocate; end > w.reserved && step > 0 {
		w.reserved = (end/step + 1) * step
		w.file.Reserve(w.reserved)
	}
	if _, err := w.file.WriteAt(b, w.size); err != nil {
		return err
	}
	w.size = end
	if !w.options.NoSync && len(b) < smallBatch && w.zeroed < end && end < w.reserved {
		return w.zeroAhead()
	}
	return nil
}

// zeroAhead writes zeros after the records. A file system commits its journal
// when reserved space is first written, and this makes it do so once for many batches.
func (w *Writer) zeroAhead() error {
	w.zeroed = min(w.size+int64(len(zeros)), w.reserved)
	_, err := w.file.WriteAt(zeros[:w.zeroed-w.size], w.size)
	if errors.Is(err, syscall.ENOSPC) {
		return nil // The records have fitted.
	}
	return err
}

func (w *Writer) sync(final bool) error {
	began := time.Now()
	if err := w.file.Sync(); err != nil {
		return err
	}
	return w.dir.Synced(Sync{Last: w.last, Size: w.size, Took: time.Since(began), Final: final})
}

func (w *Writer) roll() error {
	if w.file == nil {
		return nil
	}
	if err := w.file.Truncate(w.size); err != nil {
		return err
	}
	if err := w.sync(true); err != nil {
		return err
	}
	file := w.file
	w.file = nil
	return file.Close()
}
