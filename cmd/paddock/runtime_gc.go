package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Between collections the heap may grow by half, or by this much.
	leastRoom = 32 << 20
	// smallestHeap is what the runtime takes any smaller one for.
	smallestHeap = 4 << 20

	restInterval = time.Second
	// restingBytes is the most that a server at rest allocates in one interval.
	restingBytes = 1 << 20
)

// paceCollector suits the collector to a heap of one long-lived tree and a stream
// of short-lived requests, until ctx ends. It does nothing if GOGC is set.
//
// Go's default lets the heap double. A small tree is then collected dozens of
// times a second, and a large one holds twice its memory, even at rest.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	pace(ctx)
	ticker := time.NewTicker(restInterval)
	defer ticker.Stop()
	for w := (watcher{}); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if w.isTrimDue(read("/gc/heap/allocs:bytes"), read("/gc/heap/live:bytes")) {
			debug.FreeOSMemory()
		}
	}
}

// pace sets the room for the next collection, now and after each one.
func pace(ctx context.Context) {
	if ctx.Err() == nil {
		debug.SetGCPercent(percentFor(read("/gc/heap/live:bytes")))
		runtime.AddCleanup(new(*int), pace, ctx) // With a pointer in it, it shares its block with nothing.
	}
}

func percentFor(live uint64) int { return int(max(50, 100*leastRoom/max(live, smallestHeap))) }

// watcher notices when work has left garbage behind, and has stopped.
type watcher struct {
	allocatedAtTick, allocatedAtTrim uint64
	rests                            bool
}

func (w *watcher) isTrimDue(allocated, live uint64) bool {
	rested := w.rests
	w.rests, w.allocatedAtTick = allocated-w.allocatedAtTick <= restingBytes, allocated
	if rested || !w.rests || allocated-w.allocatedAtTrim < max(leastRoom, live/8) {
		return false
	}
	w.allocatedAtTrim = allocated
	return true
}

func read(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
