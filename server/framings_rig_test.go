package server_test

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/chblock"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const traceContext = "\x01" + "5b8efff7-9803-8103-d269-b633813fc60c\n81985529216486895\nvendor=a\\nb\n1\n"

var (
	compressed  = proto.Framing{Compressed: true}
	allAtOnce   = proto.Framing{Compressed: true, Xid64: true, Traced: true}
	allFramings = func() (all []proto.Framing) {
		for i := range 8 {
			all = append(all, proto.Framing{Compressed: i&1 != 0, Xid64: i&2 != 0, Traced: i&4 != 0})
		}
		return all
	}()
)

// framedConn is ClickHouse's end of a connection.
type framedConn struct {
	net.Conn
	framing proto.Framing
	welcome proto.ConnectResponse
	in      io.Reader
	blocks  *chblock.Reader
	t       testing.TB
}

func greet(t testing.TB, socket net.Conn, hello proto.ConnectRequest) *framedConn {
	t.Helper()
	t.Cleanup(func() { socket.Close() })
	c := &framedConn{Conn: socket, framing: hello.Framing, in: bufio.NewReader(socket), t: t}
	c.check(socket.SetDeadline(time.Now().Add(testkit.Patience)))
	hello.TimeoutMs, hello.HasReadOnly = 3_600_000, true
	if hello.Password == nil {
		hello.Password = make([]byte, proto.PasswordSize)
	}
	c.write(hello.AppendFrame(nil))
	var err error
	c.welcome, err = proto.DecodeConnectResponse(c.frame())
	if c.check(err); c.welcome.Version != hello.Response().Version || c.welcome.Session == 0 {
		t.Fatalf("the welcome is %+v", c.welcome)
	}
	if c.framing.Compressed {
		c.blocks = chblock.NewReader(c.in, chblock.UsualSize)
		c.in = c.blocks
	}
	return c
}

func (m *machine) dialFramed(framing proto.Framing) *framedConn {
	m.t.Helper()
	return greet(m.t, m.socket(), proto.ConnectRequest{Framing: framing})
}

func (c *framedConn) check(err error) {
	if c.t.Helper(); err != nil {
		c.t.Fatal(err)
	}
}

func (c *framedConn) write(b []byte) {
	c.t.Helper()
	_, err := c.Write(b)
	c.check(err)
}

// uncompressed returns a request with its trailer. Those with an odd xid are traced.
func (c *framedConn) uncompressed(xid int64, req proto.Request) []byte {
	payload := jute.AppendInt32(nil, int32(xid))
	if c.framing.Xid64 {
		payload = jute.AppendInt64(nil, xid)
	}
	frame := jute.AppendBuffer(nil, append(payload, req.AppendFrame(nil)[8:]...))
	if c.framing.Traced {
		frame = append(frame, []string{"\x00", traceContext}[xid&1]...)
	}
	return frame
}

func (c *framedConn) encode(xid int64, req proto.Request) []byte {
	if !c.framing.Compressed {
		return c.uncompressed(xid, req)
	}
	var blocks bytes.Buffer
	_, _ = chblock.NewWriter(&blocks, chblock.UsualSize).Write(c.uncompressed(xid, req))
	return blocks.Bytes()
}

func (c *framedConn) frame() []byte {
	c.t.Helper()
	var size int32
	c.check(binary.Read(c.in, binary.BigEndian, &size))
	frame, err := jute.ReadField(c.in, nil, int(size))
	if c.check(err); c.blocks != nil && c.blocks.Buffered() > 0 {
		c.t.Fatal("a block goes on after a frame, where ClickHouse would not look")
	}
	return frame
}

// next expects a frame with an xid and no error, and returns its body.
func (c *framedConn) next(xid int64) *jute.Reader {
	c.t.Helper()
	r := jute.NewReader(c.frame())
	got := int64(r.Int32())
	if c.framing.Xid64 {
		got = got<<32 | int64(uint32(r.Int32()))
	}
	if _, code := r.Int64(), proto.Code(r.Int32()); got != xid || code != proto.OK {
		c.t.Fatalf("got %v for xid %d, want xid %d", code, got, xid)
	}
	return r
}

func (c *framedConn) do(xid int64, req proto.Request) *jute.Reader {
	c.t.Helper()
	c.write(c.encode(xid, req))
	return c.next(xid)
}
