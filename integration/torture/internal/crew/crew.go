// Package crew is the clients of a torture run that lock, watch and pipeline. Each
// checks every answer as it comes, and no verdict depends on when it came.
package crew

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/integration/internal/ledger"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Lasting is the timeout of the sessions that must outlive every fault, and Brief
// that of the ones that are meant to expire.
const (
	Lasting = 10 * time.Minute
	Brief   = 300 * time.Millisecond
)

// Crew is the running clients.
type Crew struct {
	t        testing.TB
	sessions []*session
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// Start runs the clients until [Crew.Stop] or the end of the test. They watch a [ledger.Ledger].
func Start(t testing.TB, addrs []string, tick time.Duration) *Crew {
	ctx, cancel := context.WithCancel(t.Context())
	c := &Crew{t: t, cancel: cancel}
	t.Cleanup(c.Stop)
	hire := func(name string, timeout time.Duration, w worker, addrs ...string) {
		s := &session{name: name, timeout: timeout, tick: tick}
		first := len(c.sessions)
		c.sessions = append(c.sessions, s)
		c.running.Go(func() {
			if err := s.run(ctx, w, addrs, first); err != nil {
				t.Errorf("a client that %s (session %#x): %v", name, s.hello.Session, err)
			}
		})
	}
	hire("watches data", Lasting, &oneShot{path: ledger.Folder(0), read: proto.OpGetData, want: proto.NodeDataChanged}, addrs...)
	hire("watches children", Lasting, &oneShot{path: ledger.Folder(1), read: proto.OpGetChildren2, want: proto.NodeChildrenChanged}, addrs...)
	hire("watches a subtree", Lasting, &subscriber{folder: ledger.Folder(2)}, addrs...)
	hire("pipelines", Lasting, &pipeliner{path: "/pipeline-0", pairs: 3}, addrs...)
	hire("pipelines", Lasting, &pipeliner{path: "/pipeline-1", pairs: 3}, addrs...)
	hire("locks", Lasting, &contender{}, addrs...)
	hire("locks", Lasting, &contender{}, addrs...)
	hire("locks and leaves", Brief, &contender{leaves: true}, addrs...)
	for _, addr := range addrs { // So whoever leads has a writer.
		hire("stays on one server", Lasting, &pipeliner{path: "/" + addr, pairs: 1}, addr)
	}
	return c
}

// Await waits until each client has done its work once more. It ends a test that has failed.
func (c *Crew) Await() {
	c.t.Helper()
	before := make([]int64, len(c.sessions))
	for i, s := range c.sessions {
		before[i] = s.done.Load()
	}
	testkit.Await(c.t, "every client to go on", func() error {
		if c.t.Failed() {
			c.t.FailNow()
		}
		for i, s := range c.sessions {
			if s.done.Load() == before[i] {
				return fmt.Errorf("one that %s does not; its last failure was %v", s.name, s.failure.Load())
			}
		}
		return nil
	})
}

// Stop drops the connections, with whatever is in flight on them.
func (c *Crew) Stop() {
	c.cancel()
	c.running.Wait()
}

// Done returns how often the clients have done each kind of work.
func (c *Crew) Done() map[string]int64 {
	done := map[string]int64{}
	for _, s := range c.sessions {
		done[s.name] += s.done.Load()
	}
	return done
}
