//go:build interop

package speed

import (
	"fmt"
	"testing"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

type scaleCase struct {
	row, what string
	full      int
	isLong    bool // It runs once.
	work      func(*trial)
}

var scaleCases = []scaleCase{
	{"scale-znodes", "znodes", 10_000_000, true, manyZnodes},
	{"scale-children", "children of one parent", 1_000_000, false, manyChildren},
	{"scale-connections", "connections", 10_000, false, manyConnections},
	{"scale-watches", "watches", 1_000_000, false, manyWatches},
	{"scale-fanout", "watchers of one znode", 10_000, false, manyWatchers},
	{"scale-ephemerals", "ephemerals of one session", 100_000, false, manyEphemerals},
}

// trial is one case at one size, on a server of its own.
type trial struct {
	*cluster
	scaleCase
	size      int
	side      side
	idleBytes float64
}

func (c scaleCase) measure(b *testing.B) {
	tenth := sized(c.full / 10)
	for run := 0; run == 0 || run < *runs && !c.isLong; run++ {
		for s, size := range []int{tenth, 10 * tenth} {
			step(b, fmt.Sprint(size, "-", run), func(b *testing.B) {
				servers := newCluster(b, rig.Paddock, 1).start()
				c.work(&trial{servers, c, size, side(s), servers.residentBytes()})
			})
		}
	}
}

func (t *trial) line(part string, u unit) line {
	return line{againstATenth, fmt.Sprintf("%s %s: %s", humanize.Comma(int64(10*sized(t.full/10))), t.what, part), u}
}

func (t *trial) time(part string, work func()) {
	t.line(part, seconds).record(t.side, t.timed(fmt.Sprintf("%s-%s-%d", t.row, part, t.size), work))
}

// recordMemory records how much the server has grown since it was idle.
func (t *trial) recordMemory() {
	t.line("memory", memory).record(t.side, t.residentBytes()-t.idleBytes)
}

func manyZnodes(t *trial) {
	f, conn := forest{znodes: t.size, parents: 1000}, t.first().Dial()
	t.time("create", func() { f.create(t.b, conn) })
	t.recordMemory()
	t.line("restart", seconds).record(t.side, f.untilServedAfterKill(t.b, t.first()))
}

func manyChildren(t *trial) {
	const repeats, hits = 20, "zk_response_packet_get_children_cache_hits"
	f, conn := forest{znodes: t.size, parents: 1}, t.first().Dial()
	listing := proto.Request{Op: proto.OpGetChildren, Path: f.parent(0)}
	list := func(times int) { must(t.b, bench.Pipe(conn, times, 1, func(int) proto.Request { return listing })) }
	t.time("create", func() { f.create(t.b, conn) })
	t.time("list", func() { list(1) })
	before := metric(t.b, t.first(), hits)
	t.time("relist", func() { list(repeats) })
	if t.side == subject {
		uncached := t.line("relistings that the cache did not serve", percent)
		uncached.record(subject, 100-100*float64(metric(t.b, t.first(), hits)-before)/repeats)
	}
	t.recordMemory()
	if names := do(t.b, conn, listing).Children; len(names) != t.size {
		t.b.Fatalf("%d of %d children are listed", len(names), t.size)
	}
}

func manyConnections(t *trial) {
	var conns []*client.Conn
	t.time("open", func() { conns = t.dial(t.size) })
	t.time("read", func() { t.askAll(conns, proto.Request{Op: proto.OpGetData, Path: "/"}) })
	t.recordMemory()
	t.time("close", func() { t.askAll(conns, proto.Request{Op: proto.OpCloseSession}) })
}

// manyWatches has ten sessions watch every znode.
func manyWatches(t *trial) {
	const sessions = 10
	f, writer, conns := forest{znodes: max(1, t.size/sessions), parents: 100}, t.first().Dial(), t.dial(sessions)
	f.create(t.b, writer)
	t.time("set", func() {
		for _, conn := range conns {
			must(t.b, bench.Pipe(conn, f.znodes, atATime, func(i int) proto.Request {
				return proto.Request{Op: proto.OpExists, Path: f.path(i), Watch: true}
			}))
		}
	})
	t.recordMemory()
	t.time("fire", func() {
		var receivers errgroup.Group
		for _, conn := range conns {
			receivers.Go(func() error { return awaitChanges(conn, f.znodes, f.path) })
		}
		must(t.b, bench.Pipe(writer, f.znodes, atATime, func(i int) proto.Request {
			return proto.Request{Op: proto.OpSetData, Path: f.path(i), Version: proto.AnyVersion}
		}))
		must(t.b, receivers.Wait())
	})
}

func manyWatchers(t *trial) {
	writer, conns := t.first().Dial(), t.dial(t.size)
	t.askAll(conns, proto.Request{Op: proto.OpExists, Path: anyWrite.Path, Watch: true})
	t.time("fire", func() {
		do(t.b, writer, anyWrite)
		for _, conn := range conns {
			must(t.b, awaitChanges(conn, 1, func(int) string { return anyWrite.Path }))
		}
	})
	t.recordMemory()
}

func manyEphemerals(t *trial) {
	f, owner, other := forest{t.size, 1, proto.Ephemeral}, t.first().Dial(), t.first().Dial()
	t.time("create", func() { f.create(t.b, owner) })
	t.recordMemory()
	t.time("close", func() {
		do(t.b, owner, proto.Request{Op: proto.OpCloseSession})
		if left := do(t.b, other, proto.Request{Op: proto.OpExists, Path: f.parent(0)}).Stat.NumChildren; left > 0 {
			t.b.Fatalf("%d ephemerals outlived their session", left)
		}
	})
}

func (t *trial) dial(count int) []*client.Conn {
	conns := make([]*client.Conn, count)
	var dialing errgroup.Group
	dialing.SetLimit(64)
	for i := range conns {
		dialing.Go(func() (err error) {
			if conns[i], err = client.Dial(t.b.Context(), t.first().Addr, proto.ConnectRequest{TimeoutMs: 600_000}); err == nil {
				t.b.Cleanup(func() { conns[i].Close() })
			}
			return err
		})
	}
	must(t.b, dialing.Wait())
	return conns
}

func (t *trial) askAll(conns []*client.Conn, req proto.Request) {
	for _, conn := range conns {
		must(t.b, conn.Send(req))
	}
	for _, conn := range conns {
		if reply, err := conn.Receive(); err != nil || reply.Code != proto.OK {
			t.b.Fatalf("opcode %d: %v, %v", req.Op, reply.Code, err)
		}
	}
}

func awaitChanges(conn *client.Conn, count int, path func(int) string) error {
	for i := range count {
		event, err := conn.NextEvent()
		if err != nil {
			return err
		}
		if event.Type != proto.NodeDataChanged || event.Path != path(i) {
			return fmt.Errorf("got %+v in place of a change of %s", event, path(i))
		}
	}
	return nil
}
