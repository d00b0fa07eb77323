// Package session hands out session ids and notices when sessions fall silent.
// Which sessions are open is replicated state, and lives in the tree.
package session

import (
	"context"
	"encoding/binary"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/expiry"
	"github.com/paddock-zk/paddock/internal/proto"
)

// Tracker holds the deadline of every live session. It is safe for concurrent use.
type Tracker struct {
	cfg   config.Sessions
	start time.Time

	mu     sync.Mutex
	queue  *expiry.Queue[int64]
	nextID int64
}

// NewTracker returns the tracker of the server with the given id.
func NewTracker(cfg config.Sessions, serverID uint8) *Tracker {
	now := time.Now()
	return &Tracker{
		cfg:   cfg,
		start: now,
		queue: expiry.NewQueue[int64](cfg.Tick),
		// Apache's layout: server, 40 bits of the clock, then a counter.
		nextID: int64(uint64(serverID)<<56 | uint64(now.UnixMilli())<<24>>8),
	}
}

// Negotiate returns the timeout granted to a client that asks for one.
func (t *Tracker) Negotiate(askedMs int32) time.Duration {
	return min(max(time.Duration(askedMs)*time.Millisecond, t.cfg.MinTimeout), t.cfg.MaxTimeout)
}

// Issue starts tracking a new session, and returns its id.
func (t *Tracker) Issue(timeout time.Duration) int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.nextID++
	for t.queue.Has(t.nextID) { // The clock may have gone back.
		t.nextID++
	}
	t.queue.Set(t.nextID, time.Since(t.start)+timeout)
	return t.nextID
}

// Restore starts tracking a session from before a restart.
func (t *Tracker) Restore(id int64, timeout time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.queue.Set(id, time.Since(t.start)+timeout)
}

// Touch renews a session, and reports whether it was live.
func (t *Tracker) Touch(id int64, timeout time.Duration) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.queue.Has(id) {
		return false
	}
	t.queue.Set(id, time.Since(t.start)+timeout)
	return true
}

// Forget stops tracking a session, and reports whether it was live.
func (t *Tracker) Forget(id int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	live := t.queue.Has(id)
	t.queue.Remove(id)
	return live
}

// Run calls expire, each tick, for the sessions whose time ran out.
func (t *Tracker) Run(ctx context.Context, expire func(id int64)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(t.cfg.Tick - time.Since(t.start)%t.cfg.Tick):
		}
		t.mu.Lock()
		due := t.queue.TakeDue(time.Since(t.start))
		t.mu.Unlock()
		for _, id := range due {
			expire(id)
		}
	}
}

// Password returns a session's password. Apache derives it from the id with
// java.util.Random, and any other scheme would expire every session that moves
// between the two kinds of server. It is guessable, so it proves little.
func Password(id int64) (password [proto.PasswordSize]byte) {
	const (
		secret     = 0xB3415C00
		multiplier = 0x5DEECE66D
		mask       = 1<<48 - 1
	)
	state := (uint64(id) ^ secret ^ multiplier) & mask
	for i := 0; i < len(password); i += 4 {
		state = (state*multiplier + 11) & mask
		binary.LittleEndian.PutUint32(password[i:], uint32(state>>16))
	}
	return password
}
