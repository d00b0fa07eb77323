package shell

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/paddock-zk/paddock/internal/vnet"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// serverKind is what a meter lets the shell learn of its server.
type serverKind string

const (
	current       serverKind = "current"
	withoutWrites serverKind = "without write extensions"
	withoutPages  serverKind = "without pages"
)

// meter counts what a shell's sockets carry.
type meter struct {
	vnet.Simulated
	kind                           serverKind
	received, writes, largestReply atomic.Int64

	mu   sync.Mutex
	sent map[proto.Op]int
	// before is called with each request, and how many of its opcode have come before, until it is sent.
	before func(req proto.Request, earlier int)
}

func (r *rig) meter(kind serverKind) *meter {
	r.Close()
	m := &meter{kind: kind, sent: map[proto.Op]int{}}
	r.Dialer.Network.Simulated = m
	return m
}

func onEachServer(t *testing.T, test func(*testing.T, *rig, *meter)) {
	t.Parallel()
	for _, kind := range []serverKind{current, withoutWrites, withoutPages} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t)
			test(t, r, r.meter(kind))
		})
	}
}

// other returns a second shell on the same server, with no meter.
func (r *rig) other() *rig {
	o := &rig{t: r.t, out: &output{}}
	o.Shell = &Shell{Servers: r.Servers, Timeout: r.Timeout, SessionTimeout: r.SessionTimeout, Out: o.out, Err: o.out}
	o.Dialer.Network.Simulated = nil
	r.t.Cleanup(o.Close)
	return o
}

// take returns the count of each opcode since it was last called.
func (m *meter) take() (sent map[proto.Op]int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sent, m.sent = m.sent, map[proto.Op]int{}
	return sent
}

func (m *meter) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := vnet.Network{}.Dial(ctx, address)
	return &meteredConn{Conn: conn, meter: m, in: bufio.NewReader(conn)}, err
}

type meteredConn struct {
	net.Conn
	meter    *meter
	in       *bufio.Reader
	unread   []byte
	hasBegun bool
}

func (c *meteredConn) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		length, err := c.in.Peek(lengthSize)
		if err != nil {
			return 0, err
		}
		frame := make([]byte, lengthSize+binary.BigEndian.Uint32(length))
		if _, err := io.ReadFull(c.in, frame); err != nil {
			return 0, err
		}
		const dataAt = 20
		all := jute.AppendBuffer(nil, (proto.ReadFeatures | proto.WriteFeatures).Flags())
		if c.meter.kind == withoutWrites && len(frame) == dataAt+len(all)+proto.StatSize && bytes.HasPrefix(frame[dataAt:], all) {
			copy(frame[dataAt:], jute.AppendBuffer(nil, proto.ReadFeatures.Flags()))
		}
		c.unread = frame
		c.meter.received.Add(int64(len(frame)))
		c.meter.largestReply.Store(max(c.meter.largestReply.Load(), int64(len(frame))))
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *meteredConn) Write(p []byte) (int, error) {
	m := c.meter
	m.writes.Add(1)
	for frames := jute.NewReader(p); len(frames.Rest()) > 0; c.hasBegun = true {
		var req proto.Request
		if frame := frames.Buffer(); !c.hasBegun || req.Decode(frame) != nil {
			continue
		}
		m.mu.Lock()
		earlier := m.sent[req.Op]
		m.sent[req.Op]++
		m.mu.Unlock()
		if m.before != nil && req.Op != proto.OpPing {
			m.before(req, earlier)
		}
	}
	if m.kind == withoutPages {
		p = bytes.ReplaceAll(p, []byte(proto.FeaturesPath), []byte(strings.ToUpper(proto.FeaturesPath)))
	}
	return c.Conn.Write(p)
}
