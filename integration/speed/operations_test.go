//go:build interop

package speed

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func shortWindow() time.Duration { return *window / 5 }

// operationLoads time each opcode. Those that leave most on the disk come last.
var operationLoads = []load{
	creation("create", proto.Persistent),
	creation("create-sequential", proto.PersistentSequential),
	creation("create-ephemeral", proto.Ephemeral),
	operation("exists", func(o *owner) bench.Script { return repeat(o.read(proto.OpExists, proto.StatSize)) }),
	listingOf("children-10", 10),
	listingOf("children-1k", 1000),
	operation("acl-get", func(o *owner) bench.Script {
		return repeat(o.read(proto.OpGetACL, len(acl.AppendEntries(nil, openACL))+proto.StatSize))
	}),
	operation("acl-set", func(o *owner) bench.Script {
		return repeat(write(setACL(o.path, digestACL(openACL...))), write(setACL(o.path, openACL)))
	}),
	operation("acl-digest-write", func(o *owner) bench.Script {
		o.do(client.Credential{Scheme: "digest", Secret: "app:secret"}.Request())
		o.do(setACL(o.path, digestACL(acl.Entry{Perms: acl.Read, Scheme: "world", ID: "anyone"})))
		return each(o.set)
	}),
	operation("multi-write", func(o *owner) bench.Script {
		child, parts := o.path+"/child", []proto.Request(nil)
		return each(func() call {
			parts = append(parts[:0], proto.Request{Op: proto.OpCheck, Path: o.path, Version: proto.AnyVersion},
				create(child, nil), o.set().request, remove(child))
			return write(proto.Request{Op: proto.OpMulti, Parts: parts})
		})
	}),
	operation("multi-read", func(o *owner) bench.Script {
		const parts = 10
		get := o.get()
		return repeat(call{
			proto.Request{Op: proto.OpMultiRead, Parts: slices.Repeat([]proto.Request{get.request}, parts)},
			bench.Expected{BodySize: parts*(multiHeaderSize+get.reply.BodySize) + multiHeaderSize},
		})
	}),
	operation("sync", func(o *owner) bench.Script { return repeat(o.read(proto.OpSync, lengthSize+len(o.path))) }),
	wideLoad("watch-once", scenario{cycle: 2, prepare: owners(valueSize, func(o *owner) bench.Script {
		watch := o.get()
		watch.request.Watch = true
		return alternate(repeat(watch), each(o.fire))
	})}),
	operation("watch-recursive", func(o *owner) bench.Script {
		o.do(proto.Request{Op: proto.OpAddWatch, Path: o.dir, WatchKind: proto.AddRecursive})
		return each(o.fire)
	}),
	operation("ephemerals", func(o *owner) bench.Script {
		o.fill(10, proto.Ephemeral)
		get := proto.Request{Op: proto.OpGetEphemerals, Path: o.dir}
		return repeat(call{get, bench.Expected{BodySize: lengthSize + 10*(lengthSize+len(o.dir+"/"+itemName(0)))}})
	}),
	operation("count", func(o *owner) bench.Script {
		o.fill(100, proto.Persistent)
		return repeat(call{proto.Request{Op: proto.OpGetAllChildrenNumber, Path: o.dir}, bench.Expected{BodySize: 4}})
	}),
	operation("keeper-absent", checkAbsence), operation("keeper-list", listWithData), operation("keeper-remove", buildAndRemove),
	wideLoad("sessions", sessionChurn{16}),
	sizedValues("get-10b", 10, getValues), sizedValues("get-10kb", 10_000, getValues), sizedValues("get-500kb", 500_000, getValues),
	sizedValues("set-10b", 10, setValues), sizedValues("set-10kb", 10_000, setValues), sizedValues("set-500kb", 500_000, setValues),
}

// wideLoad names its line after its row. A scenario has 8 connections, with 16 in flight unless it says otherwise.
func wideLoad(name string, t traffic) load {
	if s, ok := t.(scenario); ok {
		s.connections, s.inFlight = 8, cmp.Or(s.inFlight, 16)
		t = s
	}
	return load{"wide-" + name, t, []reading{{"wide-" + name, 0}}}
}

func operation(name string, script func(*owner) bench.Script) load {
	return wideLoad(name, scenario{prepare: owners(valueSize, script)})
}

func getValues(o *owner) bench.Script { return repeat(o.get()) }
func setValues(o *owner) bench.Script { return each(o.set) }

func sizedValues(name string, size int, script func(*owner) bench.Script) load {
	s := scenario{isBulky: size >= 10_000, prepare: owners(size, script)}
	if size > 100_000 {
		s.inFlight = 2
	}
	return wideLoad(name, s)
}

// creation counts a create and its delete as one. Each directory has one writer, which thus knows the next sequential name.
func creation(name string, mode proto.CreateMode) load {
	return wideLoad(name, scenario{cycle: 2, prepare: owners(valueSize, func(o *owner) bench.Script {
		prefix, n := o.directory(o.dir+"-locks")+"/lock-", -1
		return alternate(each(func() call {
			n++
			req := create(prefix, o.values.Next())
			if req.Mode = mode; mode != proto.PersistentSequential {
				req.Path += padded(n)
			}
			return write(req)
		}), each(func() call { return write(remove(prefix + padded(n))) }))
	})})
}

func listingOf(name string, children int) load {
	return wideLoad(name, scenario{prepare: func(f *fixture) scripter {
		dir := f.directory("/wide")
		f.send(children, func(i int) proto.Request { return create(dir+"/"+itemName(i), nil) })
		return func(int, *client.Conn) bench.Script { return repeat(listing(dir, children)) }
	}})
}

func alternate(first, second bench.Script) bench.Script {
	return func(b []byte) ([]byte, bench.Expected) {
		first, second = second, first
		return second(b)
	}
}

func setACL(path string, entries []acl.Entry) proto.Request {
	return proto.Request{Op: proto.OpSetACL, Path: path, ACL: entries, Version: proto.AnyVersion}
}

func digestACL(others ...acl.Entry) []acl.Entry {
	return append([]acl.Entry{{Perms: acl.All, Scheme: "digest", ID: zk.DigestACL(zk.PermAll, "app", "secret")[0].ID}}, others...)
}

// owner is a connection with a directory of its own, and one znode in that.
type owner struct {
	*fixture
	session   *client.Conn
	dir, path string
	size      int
	values    *bench.Values
}

func owners(size int, script func(*owner) bench.Script) func(*fixture) scripter {
	return func(f *fixture) scripter {
		return func(connection int, session *client.Conn) bench.Script {
			dir := f.directory(fmt.Sprint("/wide/client-", connection))
			o := &owner{f, session, dir, dir + "/znode", size, bench.NewValues(size)}
			o.do(create(o.path, o.values.Next()))
			return script(o)
		}
	}
}

func (o *owner) do(req proto.Request) { do(o.b, o.session, req) }

func (o *owner) fill(children int, mode proto.CreateMode) {
	must(o.b, bench.Pipe(o.session, children, atATime, func(i int) proto.Request {
		return proto.Request{Op: proto.OpCreate, Path: o.dir + "/" + itemName(i), ACL: openACL, Mode: mode}
	}))
}

func (o *owner) read(op proto.Op, replySize int) call {
	return call{proto.Request{Op: op, Path: o.path}, bench.Expected{BodySize: replySize}}
}

func (o *owner) get() call { return o.read(proto.OpGetData, lengthSize+o.size+proto.StatSize) }

func (o *owner) set() call { return write(setData(o.path, o.values.Next())) }

// fire is a set that the session itself watches.
func (o *owner) fire() call {
	c := o.set()
	c.reply.FollowsEvent = true
	return c
}

// sessionChurn is clients that each connect, close the session, and begin again.
type sessionChurn struct{ clients int }

func (s sessionChurn) measure(c *cluster, t timing) (m measurement) {
	addrs := c.leaderLast()
	churn := func(length time.Duration) float64 {
		var closed atomic.Int64
		var clients errgroup.Group
		end := time.Now().Add(length)
		for i := range s.clients {
			clients.Go(func() error {
				for ; time.Now().Before(end); closed.Add(1) {
					if err := openAndClose(c.b.Context(), addrs[i%len(addrs)]); err != nil {
						return err
					}
				}
				return nil
			})
		}
		must(c.b, clients.Wait())
		return float64(closed.Load())
	}
	churn(t.leadIn)
	m.seconds = c.timed(t.profile, func() {
		before := c.cpuSeconds()
		m.count = churn(t.window)
		m.cpuSeconds = c.cpuSeconds() - before
	})
	return m
}

func openAndClose(ctx context.Context, addr string) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	return attempt(ctx, addr, proto.ConnectRequest{TimeoutMs: 30_000}, proto.Request{Op: proto.OpCloseSession})
}
