package torture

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

// This file has the clients that lock, watch and pipeline. Each
// checks every answer as it comes, and no verdict depends on when it came.

// lastingSession is the timeout of the sessions that must outlive every fault, and briefSession
// that of the ones that are meant to expire.
const (
	lastingSession = 10 * time.Minute
	briefSession   = 300 * time.Millisecond
)

// clients is the running clients.
type clients struct {
	t        testing.TB
	sessions []*session
	tick     time.Duration
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// startClients runs the clients until stop or the end of the test. They watch a [ledger.Ledger].
func startClients(t testing.TB, addrs []string, tick time.Duration) *clients {
	ctx, cancel := context.WithCancel(t.Context())
	c := &clients{t: t, tick: tick, ctx: ctx, cancel: cancel}
	t.Cleanup(c.stop)
	c.start("watches data", lastingSession, &oneShot{path: ledger.Folder(0), read: proto.OpGetData, want: proto.NodeDataChanged}, addrs...)
	c.start("watches children", lastingSession, &oneShot{path: ledger.Folder(1), read: proto.OpGetChildren2, want: proto.NodeChildrenChanged}, addrs...)
	c.start("watches a subtree", lastingSession, &subscriber{folder: ledger.Folder(2)}, addrs...)
	c.start("pipelines", lastingSession, &pipeliner{path: "/pipeline-0", pairs: 3}, addrs...)
	c.start("pipelines", lastingSession, &pipeliner{path: "/pipeline-1", pairs: 3}, addrs...)
	c.start("locks", lastingSession, &contender{}, addrs...)
	c.start("locks", lastingSession, &contender{}, addrs...)
	c.start("locks and leaves", briefSession, &contender{leaves: true}, addrs...)
	c.start("holds a lock", lastingSession, &holder{}, addrs...)
	c.start("holds a lock", lastingSession, &holder{}, addrs...)
	for _, addr := range addrs { // So whoever leads has a writer.
		c.start("stays on one server", lastingSession, &pipeliner{path: "/" + addr, pairs: 2}, addr)
	}
	return c
}

func (c *clients) start(name string, timeout time.Duration, w worker, addrs ...string) {
	s := &session{name: name, timeout: timeout, tick: c.tick, staysOn: len(addrs) == 1}
	first := len(c.sessions)
	c.sessions = append(c.sessions, s)
	c.running.Go(func() {
		if err := s.run(c.ctx, w, addrs, first); err != nil {
			c.t.Errorf("a client that %s (session %#x): %v", name, s.hello.Session, err)
		}
	})
}

// await waits until each client has done its work once more. It ends a test that has failed.
func (c *clients) await() {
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

// stop drops the connections, with whatever is in flight on them.
func (c *clients) stop() {
	c.cancel()
	c.running.Wait()
}

// counts returns how often the clients have done each kind of work.
func (c *clients) counts() map[string]int64 {
	done := map[string]int64{}
	for _, s := range c.sessions {
		done[s.name] += s.done.Load()
	}
	return done
}
