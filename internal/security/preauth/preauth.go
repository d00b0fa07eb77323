// Package preauth bounds the connections that have yet to say who they are.
//
// To refuse a newcomer at the limit would let those that never speak
// lock everybody out. So the one that has waited longest gives way, once it has
// had a fair time. Until then the newcomers wait, in the kernel's backlog.
package preauth

import (
	"container/list"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// grace is how long a connection is safe from eviction. Without it, a crowd of
// honest clients could keep evicting each other.
const grace = time.Second

// Limiter is safe for concurrent use.
type Limiter struct {
	slots   chan struct{}
	port    string
	log     *slog.Logger
	warning rate.Sometimes

	mu      sync.Mutex
	waiting list.List // Of waiter, oldest first.
}

type waiter struct {
	conn    io.Closer
	arrived time.Time
}

// NewLimiter returns a limit of size connections to the named port.
func NewLimiter(port string, size int, log *slog.Logger) *Limiter {
	return &Limiter{slots: make(chan struct{}, size), port: port, log: log, warning: rate.Sometimes{Interval: time.Minute}}
}

// Enter waits for a slot. Conn may be closed at any time until leave, which must
// be called in any case, and may be called again.
func (l *Limiter) Enter(conn io.Closer) (leave func()) {
	select {
	case l.slots <- struct{}{}:
	default:
		l.awaitSlot()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	slot := l.waiting.PushBack(waiter{conn, time.Now()})
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(slot)
		<-l.slots
	})
}

func (l *Limiter) awaitSlot() {
	for {
		select {
		case l.slots <- struct{}{}:
			return
		case <-time.After(l.evictOverdue()):
		}
	}
}

// evictOverdue closes the oldest connection if its grace is over, and returns when to look again.
func (l *Limiter) evictOverdue() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() == 0 {
		return grace
	}
	oldest := l.waiting.Front().Value.(waiter)
	if left := grace - time.Since(oldest.arrived); left > 0 {
		return left
	}
	l.waiting.Remove(l.waiting.Front())
	oldest.conn.Close()
	l.warning.Do(func() {
		l.log.Warn("closing the oldest connections that have not finished a handshake; find out what opens them", "port", l.port, "limit", cap(l.slots))
	})
	return grace
}
