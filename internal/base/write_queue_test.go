package base

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
)

func TestItemsAreWrittenInOrderAndOnlyThenReleased(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var got, want []int
		turns := make(chan struct{})
		q := NewWriteQueue(func(items []int) {
			<-turns
			got = append(got, items...)
		})
		var last <-chan struct{}
		for i := range 1000 {
			last, want = q.Add(i, 1000), append(want, i)
		}
		if q.Drain() || q.Backlog().Bytes != 1_000_000 || q.Backlog().Age != drainTimeout {
			t.Errorf("a stalled queue drained, or has the backlog %+v", q.Backlog())
		}
		select {
		case <-last:
			t.Fatal("an item was released before it was written")
		default:
		}
		close(turns)
		<-last
		if !q.Drain() || !slices.Equal(got, want) || q.Backlog().Bytes != 0 {
			t.Errorf("wrote %d items, and left %+v", len(got), q.Backlog())
		}
	})
}

type gatedBuffer struct {
	bytes.Buffer
	open chan struct{}
}

func (b *gatedBuffer) Write(line []byte) (int, error) {
	<-b.open
	return b.Buffer.Write(line)
}

func TestStalledLogStaysBoundedAndCountsWhatItDrops(t *testing.T) {
	const lines, size = 100, 100 << 10
	out := &gatedBuffer{open: make(chan struct{})}
	log := NewAsyncLog(slog.NewTextHandler(out, nil))
	for range lines {
		log.With("session", 7).Warn("long", "path", strings.Repeat("x", size))
	}
	if held := log.queue.Backlog().Bytes; held > maxLogBacklog+2*size {
		t.Errorf("it holds %d bytes", held)
	}
	close(out.open)
	log.Drain()
	kept := strings.Count(out.String(), "msg=long session=7")
	if kept == 0 || !strings.Contains(out.String(), fmt.Sprintf(" lines=%d\n", lines-kept)) {
		t.Errorf("%d lines were kept, and the rest not counted", kept)
	}
}

// The audit log writes to Output, and must wait there, since a queue could drop its events.
func TestLogOverAnotherHasTheSameOutputAndQueue(t *testing.T) {
	first := NewAsyncLog(slog.DiscardHandler)
	if second := NewAsyncLog(first.Handler()); second.Output != first.Output || second.queue != first.queue {
		t.Errorf("got %+v over %+v", second, first)
	}
}
