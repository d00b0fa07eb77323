package session

import (
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/config"
)

var limits = config.Sessions{Tick: 2 * time.Second, MinTimeout: 4 * time.Second, MaxTimeout: 40 * time.Second}

func TestPasswordIsApaches(t *testing.T) {
	if got, want := fmt.Sprintf("%x", ApachePassword(0x01000008c72b0000)), "570906fb9855bf288dcd7ea0a17b489c"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTimeoutsAreClamped(t *testing.T) {
	for askedMs, wantMs := range map[int32]int64{-1: 4000, 0: 4000, 4001: 4001, 40001: 40000, math.MaxInt32: 40000} {
		if got := Negotiate(limits, askedMs); got.Milliseconds() != wantMs {
			t.Errorf("Negotiate(%d) = %v", askedMs, got)
		}
	}
}

func TestIDsCarryServerAndClockAndAvoidRestoredOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids := NewIDs(0xfe)
		first := ids.Next(func(int64) bool { return false })
		if got, want := fmt.Sprintf("%x", uint64(first)), fmt.Sprintf("fe%010x0001", time.Now().UnixMilli()%(1<<40)); got != want {
			t.Errorf("first id = %s, want %s", got, want)
		}
		if got := ids.Next(func(id int64) bool { return id == first+1 || id == first+2 }); got != first+3 {
			t.Errorf("second id = %x, want %x", got, first+3)
		}
	})
}

func TestSilentSessionsExpireOnceAtTheTickAfterTheirTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const timeout, silent, touched, closed, restored = 5 * time.Second, 1, 2, 3, 4
		tracker, start := NewTracker(limits), time.Now()
		for _, id := range []int64{silent, touched, closed} {
			tracker.Track(id, timeout)
		}
		tracker.Track(restored, 8*time.Second)
		time.Sleep(300 * time.Millisecond) // Ticks count from the tracker's start, not from Run's.
		expired := map[int64][]time.Duration{}
		go tracker.Run(t.Context(), new(sync.Mutex), func(id int64) {
			expired[id] = append(expired[id], time.Since(start))
			if tracker.Touch(id, timeout) || tracker.Forget(id) {
				t.Errorf("session %x is live after it expired", id)
			}
		})

		time.Sleep(3 * time.Second)
		if !tracker.Touch(touched, 10*time.Second) || !tracker.Forget(closed) {
			t.Error("a session expired early")
		}
		time.Sleep(time.Minute)
		synctest.Wait()
		want := map[int64][]time.Duration{silent: {6 * time.Second}, restored: {10 * time.Second}, touched: {14 * time.Second}}
		if diff := cmp.Diff(want, expired); diff != "" {
			t.Error(diff)
		}
	})
}

// stallingLock takes as long as it is told to, once.
type stallingLock struct{ pause atomic.Int64 }

func (l *stallingLock) Lock()   { time.Sleep(time.Duration(l.pause.Swap(0))) }
func (l *stallingLock) Unlock() {}

func TestAStallExpiresNoSessionAndSilenceAfterItDoes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const stall = time.Minute
		tracker, timeout := NewTracker(limits), 5*limits.Tick
		var requests stallingLock
		go tracker.Run(t.Context(), &requests, func(int64) {})
		synctest.Wait()
		tracker.Track(1, timeout)
		requests.pause.Store(int64(stall))
		time.Sleep(stall + 2*limits.Tick)
		if !tracker.Has(1) {
			t.Fatal("the stall expired the session")
		}
		if time.Sleep(timeout); tracker.Has(1) {
			t.Error("the session outlived its timeout")
		}
	})
}

func trackerOf(sessions int64) *Tracker {
	tracker := NewTracker(limits)
	for id := range sessions {
		tracker.Track(id, limits.MinTimeout)
	}
	return tracker
}

func TestOneDeadlineIsThatOfTheList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tracker := trackerOf(3)
		for id, listed := range tracker.Deadlines() {
			if got, isLive := tracker.Deadline(id); !isLive || !got.Equal(listed) {
				t.Errorf("session %d has %v, and in the list %v", id, got, listed)
			}
		}
		if _, isLive := tracker.Deadline(3); isLive {
			t.Error("an unknown session has a deadline")
		}
	})
}

func TestDeadlinesAreReadAFewAtATime(t *testing.T) {
	const count = 2000
	tracker, seen := trackerOf(count), 0
	for range tracker.Deadlines() {
		if seen++; seen == 1 {
			for id := range int64(count) {
				tracker.Forget(id)
			}
		}
	}
	if seen == 0 || seen > count/4 {
		t.Errorf("%d of %d were read under one lock", seen, count)
	}
}

func TestSessionsThatAreDueTogetherAreTakenAFewAtATime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 2000
		tracker, expired := trackerOf(count), 0
		go tracker.Run(t.Context(), new(sync.Mutex), func(int64) {
			if ahead := count - tracker.Len() - expired; ahead > count/4 {
				t.Errorf("%d of %d were taken under one lock", ahead, count)
			}
			expired++
		})
		time.Sleep(limits.MinTimeout + limits.Tick)
		if synctest.Wait(); expired != count {
			t.Errorf("%d of %d expired at their tick", expired, count)
		}
	})
}
