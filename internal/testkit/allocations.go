package testkit

import (
	"runtime/metrics"
	"testing"
)

// This file lets a fuzz target check that a parser's memory follows the
// size of its input, and not a length that the input states.

const (
	// fixedAllowance covers buffers, and the lengths that a parser trusts because they are small.
	fixedAllowance = 8 << 20
	// perByteAllowance covers garbage too, and input whose few bytes make a whole znode.
	perByteAllowance = 2 << 10
)

// CheckAllocations fails t if, by its end, the process has allocated too much for size bytes of input.
func CheckAllocations(t testing.TB, size int) {
	before := allocated()
	t.Cleanup(func() {
		if got, allowed := allocated()-before, fixedAllowance+perByteAllowance*uint64(size); got > allowed {
			t.Errorf("%d bytes of input cost %d of memory, and may cost %d", size, got, allowed)
		}
	})
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}
