package chain

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func TestALongRingIsReusedOnlyWhileItIsNeededAndIsNeverPinned(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	var q fifo[int]
	pass := func(count int) (firstLength int) {
		for i := range count {
			if *q.push() = i; i == 0 {
				firstLength = len(q.ring)
			}
		}
		for i := range count {
			if *q.front() != i {
				t.Fatalf("element %d is %d", i, *q.front())
			}
			q.pop()
		}
		return firstLength
	}
	const deep = 2 * maxIdleRing
	for i, c := range []struct{ count, firstLength int }{{deep, 1}, {deep, deep}, {1, deep}, {deep, 1}} {
		if got := pass(c.count); got != c.firstLength {
			t.Errorf("pass %d began with a ring of %d, want %d", i, got, c.firstLength)
		}
	}
	if runtime.GC(); pass(1) != 1 {
		t.Error("an idle queue's ring has outlasted a collection")
	}
}
