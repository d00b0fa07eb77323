package main

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func TestTheRoomFollowsTheLiveHeap(t *testing.T) {
	defer debug.SetGCPercent(100)
	setGCPercent(t.Context(), minHeapGrowth)
	awaitPercent := func(want uint64) {
		t.Helper()
		testkit.Await(t, "the collector's pace", func() error {
			if runtime.GC(); runtimeMetric("/gc/gogc:percent") != want {
				return fmt.Errorf("it is not %d percent", want)
			}
			return nil
		})
	}
	awaitPercent(800)
	tree := make([]byte, 400<<20)
	awaitPercent(10)
	runtime.KeepAlive(tree)
	awaitPercent(800)
	if got := gcPercentFor(400<<20, 400<<20, minHeapGrowth); got != 60 {
		t.Errorf("a heap of pointers may grow by %d percent", got)
	}
}

func TestMemoryIsReturnedOnceAfterWorkStops(t *testing.T) {
	const mib = 1 << 20
	var w idleDetector
	for i, step := range []struct {
		allocated, live uint64
		want            bool
	}{
		{1, 1, false}, {500, 200, false}, {900, 400, false}, {901, 400, true}, {902, 400, false},
		{910, 400, false}, {910, 400, false}, {960, 400, false}, {960, 400, true},
	} {
		if got := w.isTrimDue(step.allocated*mib, step.live*mib, mib); got != step.want {
			t.Errorf("step %d: got %t", i, got)
		}
	}
	for allocated := uint64(961); allocated < 2000; allocated++ {
		if w.isTrimDue(allocated*mib, 400*mib, mib) {
			t.Fatalf("a light load was trimmed at %d MiB", allocated)
		}
	}
	for range 2 { // Work, and then none.
		if w.isTrimDue(3000*mib, 400*mib, 300*mib) {
			t.Error("a heap of pointers was trimmed")
		}
	}
}
