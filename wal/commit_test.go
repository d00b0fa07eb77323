package wal

import (
	"context"
	"errors"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/base"
)

func TestWhenBatchesAreSynced(t *testing.T) {
	const ms = time.Millisecond
	type sync struct{ AtMs, First, Last int64 }
	for name, c := range map[string]struct {
		options Options
		want    []sync
	}{
		"at once, with no flushDelay": {
			Options{},
			[]sync{{0, 1, 1}, {10, 2, 2}, {20, 3, 3}, {30, 4, 4}, {40, 5, 5}, {500, 6, 6}},
		},
		"flushDelay after the last sync": {
			Options{FlushDelay: 35 * ms, PollTime: time.Hour},
			[]sync{{0, 1, 1}, {35, 2, 4}, {70, 5, 5}, {500, 6, 6}},
		},
		"after a pause of maxWriteQueuePollTime": {
			Options{FlushDelay: 300 * ms, PollTime: 15 * ms},
			[]sync{{0, 1, 1}, {55, 2, 5}, {500, 6, 6}},
		},
		"on reaching maxBatchSize": {
			Options{FlushDelay: 300 * ms, PollTime: time.Hour, MaxBatch: 3},
			[]sync{{0, 1, 1}, {30, 2, 4}, {330, 5, 5}, {630, 6, 6}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w, began := NewWriter(c.options), time.Now()
				w.Open(&tracer{})
				for i, at := range []time.Duration{0, 10 * ms, 20 * ms, 30 * ms, 40 * ms, 500 * ms} {
					time.AfterFunc(at, func() {
						w.Append(record(int64(i+1), 0))
						w.Flush()
					})
				}
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				var got []sync
				b, err := w.Commit(ctx)
				for ; err == nil; b, err = w.Commit(ctx) {
					got = append(got, sync{time.Since(began).Milliseconds(), b.First, b.Last})
				}
				if diff := cmp.Diff(c.want, got); !errors.Is(err, context.DeadlineExceeded) || diff != "" {
					t.Errorf("error %v, syncs (-want +got):\n%s", err, diff)
				}
			})
		})
	}
}

func TestSmallBatchesLetGoOfABurstsBuffer(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // So that the pool hands out what it was last given.
	w := NewWriter(Options{})
	w.Open(&tracer{})
	for z, size := range []int{2 * base.MaxIdleBuffer, 10} {
		w.Append(record(int64(z+1), size))
		if _, err := w.Commit(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if kept := cap(*buffers.Get().(*[]byte)); kept > base.MaxIdleBuffer {
		t.Errorf("a buffer of %d bytes is kept", kept)
	}
}
