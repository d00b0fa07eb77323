// Package lobby bounds the connections that have yet to say who they are.
//
// To refuse a newcomer when the lobby is full would let those that never speak
// lock everybody out. So the one that has waited longest gives way, once it has
// had a fair time. Until then the newcomers wait, in the kernel's backlog.
package lobby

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

// Lobby is safe for concurrent use.
type Lobby struct {
	seats   chan struct{}
	port    string
	log     *slog.Logger
	warning rate.Sometimes

	mu      sync.Mutex
	waiting list.List // Of guest, oldest first.
}

type guest struct {
	conn    io.Closer
	arrived time.Time
}

// New returns a lobby for size connections to the named port.
func New(port string, size int, log *slog.Logger) *Lobby {
	return &Lobby{seats: make(chan struct{}, size), port: port, log: log, warning: rate.Sometimes{Interval: time.Minute}}
}

// Enter waits for a seat. Conn may be closed at any time until leave, which must
// be called in any case, and may be called again.
func (l *Lobby) Enter(conn io.Closer) (leave func()) {
	select {
	case l.seats <- struct{}{}:
	default:
		l.awaitSeat()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	seat := l.waiting.PushBack(guest{conn, time.Now()})
	return sync.OnceFunc(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.waiting.Remove(seat)
		<-l.seats
	})
}

func (l *Lobby) awaitSeat() {
	for {
		select {
		case l.seats <- struct{}{}:
			return
		case <-time.After(l.evictOverdue()):
		}
	}
}

// evictOverdue closes the oldest connection if its grace is over, and returns when to look again.
func (l *Lobby) evictOverdue() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() == 0 {
		return grace
	}
	oldest := l.waiting.Front().Value.(guest)
	if left := grace - time.Since(oldest.arrived); left > 0 {
		return left
	}
	l.waiting.Remove(l.waiting.Front())
	oldest.conn.Close()
	l.warning.Do(func() {
		l.log.Warn("closing the oldest connections that have not finished a handshake; find out what opens them", "port", l.port, "limit", cap(l.seats))
	})
	return grace
}
