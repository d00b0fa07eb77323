package base

import (
	"sync"
	"testing"
)

func TestItemsAreReadUnderTheLockAFewAtATime(t *testing.T) {
	var lock sync.Mutex
	isHeld := func() bool {
		if !lock.TryLock() {
			return true
		}
		lock.Unlock()
		return false
	}
	const total = 3*itemsPerLock + 1
	for _, wanted := range []int{1, itemsPerLock, total} {
		read, seen := 0, 0
		for item := range UnderBriefLocks(&lock, func(yield func(int) bool) {
			for read < total {
				if !isHeld() {
					t.Fatalf("item %d was read without the lock", read)
				}
				if read++; !yield(read) {
					return
				}
			}
		}) {
			if seen++; item != seen || isHeld() || read-seen >= itemsPerLock {
				t.Fatalf("item %d came as number %d, after %d were read; locked: %v", item, seen, read, isHeld())
			}
			if seen == wanted {
				break
			}
		}
		if seen != wanted || isHeld() {
			t.Errorf("saw %d of %d; still locked: %v", seen, wanted, isHeld())
		}
	}
}
