//go:build interop

package speed

import (
	"strconv"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// atATime is how many requests are in flight on a connection that builds a tree.
const atATime = 500

// forest is znodes that are dealt in turn to parents at the top of the tree.
type forest struct {
	znodes, parents int
	mode            proto.CreateMode
}

func largeForest() forest { return forest{znodes: sized(1_000_000), parents: sized(1000)} }

func (f forest) String() string { return humanize.Comma(int64(f.znodes)) + " znodes" }

func (f forest) parent(i int) string { return "/parent-" + strconv.Itoa(i%f.parents) }

func (f forest) path(i int) string { return f.parent(i) + "/znode-" + strconv.Itoa(i) }

func (f forest) create(b *testing.B, conn *client.Conn) {
	b.Helper()
	open, values := acl.Open.Entries(), bench.NewValues(valueSize)
	must(b, bench.Pipe(conn, f.parents, atATime, func(i int) proto.Request {
		return proto.Request{Op: proto.OpCreate, Path: f.parent(i), ACL: open}
	}))
	must(b, bench.Pipe(conn, f.znodes, atATime, func(i int) proto.Request {
		return proto.Request{Op: proto.OpCreate, Path: f.path(i), Data: values.Next(), ACL: open, Mode: f.mode}
	}))
}

func (f forest) delete(b *testing.B, conn *client.Conn) {
	b.Helper()
	must(b, bench.Pipe(conn, f.znodes+f.parents, atATime, func(i int) proto.Request {
		if i < f.znodes {
			return proto.Request{Op: proto.OpDelete, Path: f.path(i), Version: proto.AnyVersion}
		}
		return proto.Request{Op: proto.OpDelete, Path: f.parent(i), Version: proto.AnyVersion}
	}))
}

// untilServed returns the seconds from the start of event until s serves the
// newest znode. Then it checks that the others are there too.
func (f forest) untilServed(b *testing.B, s *rig.Server, event func()) float64 {
	b.Helper()
	took := untilAnswered(b, event, proto.Request{Op: proto.OpGetData, Path: f.path(f.znodes - 1)}, s.Addr)
	f.wantWhole(b, s)
	return took
}

func (f forest) wantWhole(b *testing.B, s *rig.Server) {
	b.Helper()
	s.AwaitServing()
	conn, found := s.Dial(), 0
	for i := range f.parents {
		found += int(do(b, conn, proto.Request{Op: proto.OpExists, Path: f.parent(i)}).Stat.NumChildren)
	}
	if found != f.znodes {
		b.Fatalf("%d of %s came back", found, f)
	}
}

func (f forest) untilServedAfterKill(b *testing.B, s *rig.Server) float64 {
	b.Helper()
	return f.untilServed(b, s, func() {
		s.Kill()
		s.Launch()
	})
}

// measureTree restarts only once, since a second start would find other files.
func measureTree(b *testing.B, kind rig.Kind) {
	c, f := newCluster(b, kind, 1).start(), largeForest()
	conn := c.first().Dial()
	idle := c.residentBytes()
	if kind == rig.Apache {
		rehearsal := forest{znodes: f.znodes / 10, parents: f.parents}
		rehearsal.create(b, conn)
		rehearsal.delete(b, conn)
	}
	took := c.timed("tree", func() { f.create(b, conn) })
	line{againstApache, "Creating " + f.String(), perSecond}.record(sideOf(kind), float64(f.znodes)/took)
	time.Sleep(5 * time.Second)
	line{againstApache, "Resident memory 5 s later", memory}.record(sideOf(kind), c.residentBytes())
	if kind == rig.Paddock {
		f.recordOverhead(c.bytesAtRest() - idle)
	}
	took = f.untilServedAfterKill(b, c.first())
	line{againstApache, "SIGKILL, to serving them again", seconds}.record(sideOf(kind), took)
	if kind == rig.Apache && wanted("restore") {
		restoreLine.record(baseline, took)
	}
}

var restoreLine = line{againstApache, "Serving them from MinIO after a wipe, against that restart", seconds}

func measureRestore(b *testing.B) {
	store, s, f := rig.StartMinIO(b), newCluster(b, rig.Paddock, 1).first(), largeForest()
	store.Attach(store.NewBucket(b), s)
	f.create(b, s.Start().Dial())
	if status := s.Stop(); status != 0 {
		b.Fatalf("the server exited with %d", status)
	}
	s.Wipe()
	restoreLine.record(subject, f.untilServed(b, s, s.Launch))
}
