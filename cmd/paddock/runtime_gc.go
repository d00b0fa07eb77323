package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

const (
	// Between collections, a server's heap and the shell's may grow by at least these.
	minHeapGrowth  = 32 << 20
	minShellGrowth = 12 << 20
	// smallestHeap is the runtime's minimum: it treats a smaller heap as this size.
	smallestHeap = 4 << 20

	idleInterval = time.Second
	// idleBytes is the most that an idle server allocates in one interval.
	idleBytes = 1 << 20
	// maxTrimScan spares light clients a long collection. So many pointers are those of their watches and connections.
	maxTrimScan = 64 << 20
)

// tuneGC suits the collector to a heap of one long-lived tree and a stream
// of short-lived requests, until ctx ends. It does nothing if GOGC is set.
//
// Go's default lets the heap double. A small tree is then collected dozens of
// times a second, and a large one holds twice its memory, even at rest.
func tuneGC(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	setGCPercent(ctx, minHeapGrowth)
	var w idleDetector
	base.Every(ctx, idleInterval, func() {
		if w.isTrimDue(runtimeMetric("/gc/heap/allocs:bytes"), runtimeMetric("/gc/heap/live:bytes"), runtimeMetric("/gc/scan/total:bytes")) {
			runtime.GC() // What waits in a pool takes two collections to go.
			debug.FreeOSMemory()
		}
	})
}

// tuneShellGC keeps the listing of a wide directory from costing twice its size. It yields to GOGC.
func tuneShellGC(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		setGCPercent(ctx, minShellGrowth)
	}
}

// setGCPercent sets how far the heap may grow until the next collection, now and after each one.
func setGCPercent(ctx context.Context, minGrowth uint64) {
	if ctx.Err() == nil {
		debug.SetGCPercent(gcPercentFor(runtimeMetric("/gc/heap/live:bytes"), runtimeMetric("/gc/scan/total:bytes"), minGrowth))
		// Having a pointer keeps it out of the tiny allocator, so the next collection frees it.
		runtime.AddCleanup(new(*int), func(ctx context.Context) { setGCPercent(ctx, minGrowth) }, ctx)
	}
}

// gcPercentFor goes by what a collection costs. That is little for the tree, which holds no pointers.
func gcPercentFor(live, scanned, minGrowth uint64) int {
	live = max(live, smallestHeap)
	return int(100 * max(minGrowth, live/10+min(scanned, live)/2) / live)
}

// idleDetector notices when work has left garbage behind, and has stopped.
type idleDetector struct {
	allocatedAtTick, allocatedAtTrim uint64
	isIdle                           bool
}

func (w *idleDetector) isTrimDue(allocated, live, scanned uint64) bool {
	wasIdle := w.isIdle
	w.isIdle, w.allocatedAtTick = allocated-w.allocatedAtTick <= idleBytes, allocated
	if wasIdle || !w.isIdle || scanned > maxTrimScan || allocated-w.allocatedAtTrim < max(minHeapGrowth/4, live/32) {
		return false
	}
	w.allocatedAtTrim = allocated
	return true
}

func runtimeMetric(name string) uint64 {
	sample := []metrics.Sample{{Name: name}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
