package base

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	maxLogBacklog = 4 << 20
	// logLineBytes is about what a queued line takes, besides its text.
	logLineBytes = 400
)

// AsyncLog is a logger whose calls never wait for its output, so they are safe under
// any lock. Past a bound it drops lines, and later says how many. Values are
// formatted later too, so a caller must not change what it has logged.
type AsyncLog struct {
	*slog.Logger
	// Output is the handler behind the queue, for what must wait rather than be dropped.
	Output slog.Handler

	queue   *WriteQueue[logLine]
	dropped atomic.Int64
}

type logLine struct {
	output slog.Handler
	record slog.Record
}

// NewAsyncLog returns a log that passes its lines to output. If output belongs to another
// AsyncLog, the two share one queue, so their lines stay in order.
func NewAsyncLog(output slog.Handler) *AsyncLog {
	if h, ok := output.(asyncHandler); ok {
		return &AsyncLog{Logger: slog.New(h), Output: h.Handler, queue: h.log.queue}
	}
	l := &AsyncLog{Output: output}
	l.Logger, l.queue = slog.New(asyncHandler{output, l}), NewWriteQueue(l.write)
	return l
}

// Drain waits until every line is written, or the output stalls.
func (l *AsyncLog) Drain() { l.queue.Drain() }

// write has nowhere to report an error, as with any [slog.Logger].
func (l *AsyncLog) write(lines []logLine) {
	for _, next := range lines {
		_ = next.output.Handle(context.Background(), next.record)
	}
	if n := l.dropped.Swap(0); n > 0 {
		record := slog.NewRecord(time.Now(), slog.LevelError, "dropped lines of this log, since its reader or its disk was too slow", 0)
		record.AddAttrs(slog.Int64("lines", n))
		_ = l.Output.Handle(context.Background(), record)
	}
}

type asyncHandler struct {
	slog.Handler
	log *AsyncLog
}

func (h asyncHandler) Handle(_ context.Context, record slog.Record) error {
	if h.log.queue.Backlog().Bytes > maxLogBacklog {
		h.log.dropped.Add(1)
		return nil
	}
	bytes := logLineBytes + len(record.Message)
	for attr := range record.Attrs {
		bytes += len(attr.Value.String())
	}
	h.log.queue.Add(logLine{h.Handler, record.Clone()}, bytes)
	return nil
}

func (h asyncHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return asyncHandler{h.Handler.WithAttrs(attrs), h.log}
}

func (h asyncHandler) WithGroup(name string) slog.Handler {
	return asyncHandler{h.Handler.WithGroup(name), h.log}
}
