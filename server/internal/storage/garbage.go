package storage

import (
	"context"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
)

const (
	// smallGarbage is how many bytes are not worth a collection.
	smallGarbage = 16 << 20
	// The heap may grow by tightShare between collections, or by growingShare while it is the tree that grows.
	tightShare, growingShare = 1.0 / 16, 1.0 / 5
)

// CollectGarbage runs the collector if the heap has grown a little since it last ran. It keeps a
// member that catches up near the memory of its tree, at a cost that one which serves could not afford.
func CollectGarbage() { collectPast(tightShare) }

// collectPast runs the collector if the heap has grown by a share, and returns the share to wait for next.
func collectPast(share float64) (next float64) {
	live, used := readHeap()
	if used <= live+max(share*live, smallGarbage) {
		return share
	}
	runtime.GC()
	if kept, _ := readHeap(); kept-live > used-kept {
		return growingShare
	}
	return tightShare
}

func readHeap() (live, used float64) {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	return float64(heap[0].Value.Uint64()), float64(heap[1].Value.Uint64())
}

// KeepCollecting stands in for calls of [CollectGarbage], beside work that cannot make them.
func KeepCollecting() (stop func()) {
	var collector base.TaskGroup
	share := tightShare
	collector.Start(func(ctx context.Context) {
		base.Every(ctx, 10*time.Millisecond, func() { share = collectPast(share) })
	})
	return collector.Stop
}

// limitGarbage is for a member's own log, with which a catch-up begins. Records that
// only grow the tree leave no garbage, so they are replayed at full speed.
func (r *replay) limitGarbage() {
	overwritten := int64(r.loader.Bytes) - SnapshotBytes(r.loader.Tree.Size())
	if r.loader.Records == 1 {
		r.overwritten = overwritten
	} else if r.dir.cfg.Ensemble != nil && overwritten > r.overwritten+smallGarbage {
		r.overwritten = overwritten
		CollectGarbage()
	}
}

// AwaitFreed does not leave a large tree to the collector's usual pace, which would let the next one grow
// beside it. It reports false if connections or uploads have kept the tree for a second.
func AwaitFreed(size tree.Size, isFreed func() bool) bool {
	const smallTree, within, every = 1 << 20, time.Second, 10 * time.Millisecond
	for began := time.Now(); SnapshotBytes(size) > smallTree; time.Sleep(every) {
		if debug.FreeOSMemory(); isFreed() {
			break
		} else if time.Since(began) > within {
			return false
		}
	}
	return true
}
