package testkit

import "runtime"

// LiveHeap collects the garbage, and returns the bytes that are left. Its test must not be parallel.
func LiveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
