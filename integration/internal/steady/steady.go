// Package steady runs writers that each have one request in flight, through go-zookeeper, and counts what they notice.
package steady

import (
	"errors"
	"fmt"
	"io"
	"log"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/paddock-zk/paddock/internal/testkit"
)

const sessionTimeout = 10 * time.Second

// Noticed is what writers have met. Every error is a write of unknown outcome.
type Noticed struct {
	Errors, Disconnections int
	// Landed counts the errors whose writes turned out to have happened.
	Landed int
	// Pause is the longest that any one write took.
	Pause time.Duration
}

// Writers set their own znodes by version, so a write that happens twice or is lost fails the test.
type Writers struct {
	t       testing.TB
	written []atomic.Int64
	stopped atomic.Bool
	running sync.WaitGroup

	mu      sync.Mutex
	noticed Noticed
}

// Start returns once each of count writers has written. Each waits for think between its writes.
func Start(t testing.TB, addrs []string, count int, think time.Duration) *Writers {
	w := &Writers{t: t, written: make([]atomic.Int64, count)}
	t.Cleanup(w.Stop)
	for i := range count {
		var wasConnected atomic.Bool
		conn, _, err := zk.Connect(addrs, sessionTimeout, zk.WithLogger(log.New(io.Discard, "", 0)), zk.WithEventCallback(func(e zk.Event) {
			if isConnected := e.State == zk.StateHasSession; wasConnected.Swap(isConnected) && !isConnected {
				w.note(func(n *Noticed) { n.Disconnections++ })
			}
		}))
		if err != nil {
			t.Fatal(err)
		}
		w.running.Go(func() {
			defer conn.Close()
			if err := w.write(conn, &w.written[i], think); err != nil {
				w.stopped.Store(true)
				t.Errorf("writer %d: %v", i, err)
			}
		})
	}
	w.Take()
	return w
}

func (w *Writers) write(conn *zk.Conn, written *atomic.Int64, think time.Duration) error {
	path, err := conn.Create("/steady-", nil, zk.FlagEphemeral|zk.FlagSequence, zk.WorldACL(zk.PermAll))
	for version, isInDoubt := int32(0), false; err == nil && !w.stopped.Load(); time.Sleep(think) {
		began := time.Now()
		_, err = conn.Set(path, nil, version)
		took := time.Since(began)
		w.note(func(n *Noticed) {
			if n.Pause = max(n.Pause, took); errors.Is(err, zk.ErrBadVersion) {
				n.Landed++
			}
		})
		switch {
		case err == nil || isInDoubt && errors.Is(err, zk.ErrBadVersion):
			version, isInDoubt, err = version+1, false, nil
			written.Add(1)
		case !errors.Is(err, zk.ErrBadVersion) && !errors.Is(err, zk.ErrNoNode) && !errors.Is(err, zk.ErrSessionExpired):
			isInDoubt, err = true, nil
			w.note(func(n *Noticed) { n.Errors++ })
		}
	}
	return err
}

func (w *Writers) note(change func(*Noticed)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.noticed)
}

// Take waits until each writer has begun and finished a write, and returns what they have noticed since its last call.
func (w *Writers) Take() (noticed Noticed) {
	w.t.Helper()
	wanted := make([]int64, len(w.written))
	for i := range wanted {
		wanted[i] = w.written[i].Load() + 2
	}
	testkit.Await(w.t, "the writers to go on", func() error {
		for i := range wanted {
			if w.stopped.Load() {
				w.t.FailNow()
			} else if w.written[i].Load() < wanted[i] {
				return fmt.Errorf("writer %d has not", i)
			}
		}
		return nil
	})
	w.note(func(n *Noticed) { noticed, *n = *n, Noticed{} })
	return noticed
}

// Stop ends the writers and their sessions.
func (w *Writers) Stop() {
	w.stopped.Store(true)
	w.running.Wait()
}
