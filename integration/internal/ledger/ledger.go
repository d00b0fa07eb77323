// Package ledger keeps servers under pipelined writes while a test breaks them,
// and proves that no acknowledged write was lost.
//
// Each writer has a folder, whose version counts its writes. Write n is a multi
// that moves the version from n-1 to n, creates the child "n" and deletes an old
// one. So the version alone says what the folder must hold, however writes in
// flight were cut off, and the tree stays small.
package ledger

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Root is the znode that holds all of a ledger's.
const Root = "/ledger"

// KeptChildren is how many children a folder has at most: write n deletes child n-KeptChildren.
const KeptChildren = 100

const writerCount = 4

// Folder returns the folder of one of the four writers.
func Folder(writer int) string { return Root + "/" + strconv.Itoa(writer) }

// Ledger is a load and the record of what was acknowledged.
type Ledger struct {
	t       testing.TB
	writers []*writer
	acked   atomic.Int64

	cancel  context.CancelFunc
	running sync.WaitGroup
}

// New creates [Root] through conn. It does not start the load.
func New(t testing.TB, conn *client.Conn) *Ledger {
	t.Helper()
	l, err := Open(t, conn)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// Open is [New] for a connection that may fail. It can then be called again.
func Open(t testing.TB, conn *client.Conn) (*Ledger, error) {
	l, paths := &Ledger{t: t, cancel: func() {}}, []string{Root}
	t.Cleanup(l.Stop)
	for i := range writerCount {
		l.writers = append(l.writers, &writer{folder: Folder(i), zxids: map[int32]int64{}, total: &l.acked})
		paths = append(paths, Folder(i))
	}
	for _, path := range paths {
		reply, err := conn.Do(proto.Request{Op: proto.OpCreate, Path: path, ACL: acl.Open.Entries()})
		if err != nil {
			return nil, fmt.Errorf("create %s: %w", path, err)
		}
		if reply.Code != proto.OK && reply.Code != proto.NodeExists {
			return nil, fmt.Errorf("create %s: %v", path, reply.Code)
		}
	}
	return l, nil
}

// Limit caps the writes per second of a load that is not running.
func (l *Ledger) Limit(perSecond int) {
	for _, w := range l.writers {
		w.pause = time.Second * inFlight * writerCount / time.Duration(perSecond)
	}
}

// Start writes until [Ledger.Stop] or the end of the test. The writers spread over
// addrs, and move to the next when one fails. Each audits its folder whenever it connects.
func (l *Ledger) Start(addrs ...string) {
	l.Stop()
	ctx, cancel := context.WithCancel(l.t.Context())
	l.cancel = cancel
	for i, w := range l.writers {
		l.running.Go(func() {
			if err := w.run(ctx, addrs, i); err != nil {
				l.t.Error(err)
			}
		})
	}
}

// Acknowledged returns how many writes have been acknowledged so far.
func (l *Ledger) Acknowledged() int { return int(l.acked.Load()) }

// Await waits until count more writes are acknowledged. It ends a test that has failed.
func (l *Ledger) Await(count int) {
	l.t.Helper()
	goal := l.Acknowledged() + count
	testkit.Await(l.t, "writes to be acknowledged", func() error {
		if l.t.Failed() {
			l.t.FailNow()
		}
		if short := goal - l.Acknowledged(); short > 0 {
			return fmt.Errorf("%d of %d are not", short, count)
		}
		return nil
	})
}

// Stop drops the writers' connections, with whatever is in flight on them.
func (l *Ledger) Stop() {
	l.cancel()
	l.running.Wait()
}

// Audit stops the load, and fails the test unless conn's server holds every
// acknowledged write. It can be called for each server in turn.
func (l *Ledger) Audit(conn *client.Conn) {
	l.t.Helper()
	l.Stop()
	for _, w := range l.writers {
		if _, err := w.audit(conn); err != nil {
			l.t.Fatal(err)
		}
	}
}
