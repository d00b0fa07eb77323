package session

import (
	"iter"
	"time"
)

// expiryQueue finds the keys whose time has run out. Times are offsets on any one
// monotonic clock. It is not safe for concurrent use.
//
// Deadlines are rounded up to a tick, so keys that fall due together share a
// bucket, and touching a busy key moves it at most once a tick.
type expiryQueue[K comparable] struct {
	tick    time.Duration
	dueTick map[K]int64
	buckets map[int64]map[K]struct{}
}

func newExpiryQueue[K comparable](tick time.Duration) *expiryQueue[K] {
	return &expiryQueue[K]{tick, map[K]int64{}, map[int64]map[K]struct{}{}}
}

// set adds key, or moves it, to fall due at the first tick after deadline.
func (q *expiryQueue[K]) set(key K, deadline time.Duration) {
	due := int64(deadline/q.tick) + 1
	if was, ok := q.dueTick[key]; ok && was == due {
		return
	}
	q.remove(key)
	if q.buckets[due] == nil {
		q.buckets[due] = map[K]struct{}{}
	}
	q.dueTick[key], q.buckets[due][key] = due, struct{}{}
}

// postpone is set for a key that is waiting, unless it falls due later already. It reports whether key is waiting.
func (q *expiryQueue[K]) postpone(key K, deadline time.Duration) bool {
	due, ok := q.dueTick[key]
	if ok && due <= int64(deadline/q.tick) {
		q.set(key, deadline)
	}
	return ok
}

// has reports whether key is waiting.
func (q *expiryQueue[K]) has(key K) bool {
	_, ok := q.dueTick[key]
	return ok
}

// remove forgets key.
func (q *expiryQueue[K]) remove(key K) {
	due := q.dueTick[key]
	delete(q.dueTick, key)
	delete(q.buckets[due], key)
	if len(q.buckets[due]) == 0 {
		delete(q.buckets, due)
	}
}

// takeDue removes and yields the keys that are due at now. The queue may change between two of them.
func (q *expiryQueue[K]) takeDue(now time.Duration) iter.Seq[K] {
	return func(yield func(K) bool) {
		for due, bucket := range q.buckets {
			if due > int64(now/q.tick) {
				continue
			}
			for key := range bucket {
				if q.remove(key); !yield(key) {
					return
				}
			}
		}
	}
}
