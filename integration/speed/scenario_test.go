//go:build interop

package speed

import (
	"path"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Sizes on the wire.
const (
	lengthSize      = 4
	multiHeaderSize = 9
	sequenceSize    = 10
)

// Large values are written at hundreds of MB a second, to each log and to the bucket.
const longestBulkyLeadIn, longestBulkyWindow = 3 * time.Second, 5 * time.Second

var openACL = acl.Open.Entries()

// scenario is traffic in which each connection follows a script.
type scenario struct {
	connections, inFlight int
	cycle                 int  // This many requests count as one, unless it is 0.
	isBulky               bool // It would fill the disk in a long run.
	// prepare creates the znodes that all connections share.
	prepare func(*fixture) scripter
}

// scripter makes a connection's script. It may first use the session.
type scripter func(connection int, session *client.Conn) bench.Script

func (s scenario) measure(c *cluster, t timing) measurement {
	if s.isBulky {
		t.leadIn, t.window = min(t.leadIn, longestBulkyLeadIn), min(t.window, longestBulkyWindow)
	}
	f := &fixture{cluster: c, conn: c.first().Dial(), connections: s.connections}
	scriptOf, addrs := s.prepare(f), c.leaderLast()
	sessions, scripts := make([]*client.Conn, s.connections), make([]bench.Script, s.connections)
	for i := range sessions {
		session, err := client.Dial(c.b.Context(), addrs[i%len(addrs)], longSession)
		must(c.b, err)
		sessions[i], scripts[i] = session, scriptOf(i, session)
		do(c.b, session, proto.Request{Op: proto.OpSync, Path: "/"}) // A follower may not have the znodes yet.
	}
	l := bench.Run(sessions, scripts, s.inFlight)
	defer func() {
		must(c.b, l.Stop())
		f.remove()
	}()
	m := c.watch(l, t)
	m.count /= float64(max(1, s.cycle))
	return m
}

// fixture is a scenario's znodes.
type fixture struct {
	*cluster
	conn        *client.Conn
	connections int
	directories []string // Parents come first.
}

// directory creates dir and its ancestors, which will be deleted with whatever children they then have.
func (f *fixture) directory(dir string) string {
	if dir != "/" && !slices.Contains(f.directories, dir) {
		f.directory(path.Dir(dir))
		do(f.b, f.conn, create(dir, nil))
		f.directories = append(f.directories, dir)
	}
	return dir
}

func (f *fixture) send(count int, request func(i int) proto.Request) {
	must(f.b, bench.Pipe(f.conn, count, atATime, request))
}

func (f *fixture) remove() {
	slices.Reverse(f.directories)
	must(f.b, bench.EndWithDirectories(f.conn, f.directories...))
}

func create(path string, data []byte) proto.Request {
	return proto.Request{Op: proto.OpCreate, Path: path, Data: data, ACL: openACL}
}

func setData(path string, data []byte) proto.Request {
	return proto.Request{Op: proto.OpSetData, Path: path, Data: data, Version: proto.AnyVersion}
}

func remove(path string) proto.Request {
	return proto.Request{Op: proto.OpDelete, Path: path, Version: proto.AnyVersion}
}

// call is a request and its due reply.
type call struct {
	request proto.Request
	reply   bench.Expected
}

// write is the call of a request whose reply follows from it alone.
func write(req proto.Request) call { return call{req, bench.Expected{BodySize: replySize(&req)}} }

func replySize(req *proto.Request) (size int) {
	switch req.Op {
	case proto.OpCreate:
		if req.Mode == proto.PersistentSequential || req.Mode == proto.EphemeralSequential {
			size = sequenceSize
		}
		return size + lengthSize + len(req.Path)
	case proto.OpSetData, proto.OpSetACL:
		return proto.StatSize
	case proto.OpMulti:
		for i := range req.Parts {
			size += multiHeaderSize + replySize(&req.Parts[i])
		}
		return size + multiHeaderSize
	}
	return 0
}

// each is the script that encodes whatever next returns.
func each(next func() call) bench.Script {
	return func(b []byte) ([]byte, bench.Expected) {
		c := next()
		return c.request.AppendFrame(b), c.reply
	}
}

// repeat is the script that makes the same calls in turn, which it encodes once.
func repeat(calls ...call) bench.Script {
	frames, i := make([][]byte, len(calls)), -1
	for i, c := range calls {
		frames[i] = c.request.AppendFrame(nil)
	}
	return func(b []byte) ([]byte, bench.Expected) {
		if i++; i == len(calls) {
			i = 0
		}
		return append(b, frames[i]...), calls[i].reply
	}
}
