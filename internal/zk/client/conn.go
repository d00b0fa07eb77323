// Package client is a plain ZooKeeper client for Paddock's own commands and
// tests. It never reconnects, and only a [Pipeline] pings.
package client

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// ErrSessionExpired means that the server would not resume a session: it has
// ended, or the password is wrong.
var ErrSessionExpired = errors.New("session expired")

// IsHangUp reports whether err means that the server closed the connection.
func IsHangUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

const (
	defaultTimeout = 30 * time.Second
	maxFrameSize   = 256 << 20 // Another protocol's text, read as a length, is larger.
	// trustedAfter is how much of a frame must come before the rest gets its memory, in one piece.
	trustedAfter = 256 << 10
)

// Conn is one connection of a session. One goroutine may send while another
// receives.
type Conn struct {
	Handshake proto.ConnectResponse
	Timeout   time.Duration // For each send, and each wait for a frame.

	socket net.Conn
	in     *bufio.Reader
	events []Event
	offer  offer

	mu      sync.Mutex
	lastXid int32
	pending []call
}

type call struct {
	xid int32
	op  proto.Op
}

func (c *Conn) handshake(req proto.ConnectRequest, asksFeatures bool) error {
	frames := req.AppendFrame(nil)
	if asksFeatures {
		frames = c.appendFrame(frames, featuresRequest)
	}
	if err := c.SendRaw(frames); err != nil {
		return err
	}
	payload, err := c.readFrame()
	if err != nil {
		return err
	}
	if c.Handshake, err = proto.DecodeConnectResponse(payload); err == nil && c.Handshake.TimeoutMs <= 0 {
		return ErrSessionExpired
	}
	if err != nil || !asksFeatures {
		return err
	}
	reply, err := c.Receive()
	c.offer = offerOf(reply)
	return err
}

// Resume returns the request that takes c's session to a new connection.
func (c *Conn) Resume() proto.ConnectRequest {
	w := c.Handshake
	return proto.ConnectRequest{TimeoutMs: w.TimeoutMs, Session: w.Session, Password: w.Password[:]}
}

// Close drops the connection. The session lives on until it expires.
func (c *Conn) Close() error { return c.socket.Close() }

// EndSession closes the session, and then the connection.
func (c *Conn) EndSession() {
	_, _ = c.Do(proto.Request{Op: proto.OpCloseSession}) // If it fails, the session expires.
	c.Close()
}

// Socket returns the connection itself, for use while no reply or event is due.
func (c *Conn) Socket() net.Conn { return c.socket }

// Do sends req and returns the next reply. A refusal by the server is not an
// error: it is the reply's Code.
func (c *Conn) Do(req proto.Request) (Reply, error) {
	if err := c.Send(req); err != nil {
		return Reply{}, err
	}
	return c.Receive()
}

// DoAll is [Conn.Do] for many requests in one round trip. On an error it closes
// the connection, and names the first request that has no reply.
func (c *Conn) DoAll(reqs []proto.Request) ([]Reply, error) {
	var sending sync.WaitGroup
	defer sending.Wait()
	// A server stops reading while its replies are unread.
	sending.Go(func() { _ = c.Send(reqs...) }) // If the send fails, so does a receive below.
	replies := make([]Reply, len(reqs))
	for i := range replies {
		var err error
		if replies[i], err = c.Receive(); err != nil {
			c.Close()
			return nil, fmt.Errorf("no reply about %s: %w", reqs[i].Path, err)
		}
	}
	return replies, nil
}

// Send writes reqs at once, and waits for no reply. It numbers those whose Xid
// is zero.
func (c *Conn) Send(reqs ...proto.Request) error {
	var frames []byte
	for _, req := range reqs {
		frames = c.appendFrame(frames, req)
	}
	return c.SendRaw(frames)
}

// Encode returns the frame that [Conn.Send] would write for req, and expects
// its reply. The caller may alter the frame, and must pass it to [Conn.SendRaw].
func (c *Conn) Encode(req proto.Request) []byte { return c.appendFrame(nil, req) }

func (c *Conn) appendFrame(b []byte, req proto.Request) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if req.Xid == 0 {
		req.Xid = c.nextXid(req.Op)
	}
	c.pending = append(c.pending, call{req.Xid, req.Op})
	return req.AppendFrame(b)
}

func (c *Conn) nextXid(op proto.Op) int32 {
	switch op {
	case proto.OpPing:
		return proto.XidPing
	case proto.OpAuth:
		return proto.XidAuth
	case proto.OpSetWatches, proto.OpSetWatches2:
		return proto.XidSetWatches
	}
	c.lastXid++
	return c.lastXid
}

// SendRaw writes b as it is. Of a reply that is not expected, only the header
// is decoded.
func (c *Conn) SendRaw(b []byte) error {
	if err := c.socket.SetWriteDeadline(time.Now().Add(c.Timeout)); err != nil {
		return err
	}
	_, err := c.socket.Write(b)
	return err
}

// Receive returns the next reply, and keeps the events before it for
// [Conn.Events]. A reply out of its turn is an error.
func (c *Conn) Receive() (Reply, error) {
	return c.receiveDecoded(func(e Event) { c.events = append(c.events, e) })
}

// Listen passes on replies and events as they come, until the connection fails.
// It takes the place of every other way to receive.
func (c *Conn) Listen(onReply func(Reply), onEvent func(Event)) error {
	for {
		reply, err := c.receiveDecoded(onEvent)
		if err != nil {
			return err
		}
		onReply(reply)
	}
}

func (c *Conn) receiveDecoded(onEvent func(Event)) (Reply, error) {
	raw, err := c.receive(onEvent)
	if err != nil {
		return Reply{}, err
	}
	return raw.decode()
}

func (c *Conn) receive(onEvent func(Event)) (rawReply, error) {
	for {
		header, body, err := c.readMessage()
		if err != nil {
			return rawReply{}, err
		}
		if header.Xid != proto.XidEvent {
			op, err := c.takePending(header.Xid)
			return rawReply{header, op, body}, err
		}
		event, err := decodeEvent(header, body)
		if err != nil {
			return rawReply{}, err
		}
		onEvent(event)
	}
}

// takePending returns the opcode of the request that xid answers, or 0 if no such
// reply is expected.
func (c *Conn) takePending(xid int32) (proto.Op, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.pending, func(p call) bool { return p.xid == xid })
	if i < 0 {
		return 0, nil
	}
	op := c.pending[i].op
	// Apache answers logins at once, and Paddock pings while it holds a connection back.
	if i > 0 && op != proto.OpAuth && op != proto.OpSASL && op != proto.OpPing {
		return 0, fmt.Errorf("the reply to xid %d overtook that to xid %d", xid, c.pending[0].xid)
	}
	copy(c.pending[1:], c.pending[:i]) // Nearly always nothing, however many follow.
	c.pending = c.pending[1:]
	return op, nil
}

// Events takes the watch events that arrived before the last reply received,
// oldest first.
func (c *Conn) Events() []Event {
	events := c.events
	c.events = nil
	return events
}

// NextEvent takes the oldest watch event, waiting if there is none. A reply
// that arrives first is an error.
func (c *Conn) NextEvent() (Event, error) {
	if len(c.events) > 0 {
		event := c.events[0]
		c.events = c.events[1:]
		return event, nil
	}
	header, body, err := c.readMessage()
	if err != nil {
		return Event{}, err
	}
	if header.Xid != proto.XidEvent {
		return Event{}, fmt.Errorf("got the reply to xid %d while waiting for an event", header.Xid)
	}
	return decodeEvent(header, body)
}

// readMessage passes over the pings that a server sends unasked while it holds a connection back.
func (c *Conn) readMessage() (header proto.ReplyHeader, body []byte, err error) {
	for {
		payload, err := c.readFrame()
		if err != nil {
			return header, nil, err
		}
		r := jute.NewReader(payload)
		if header = proto.ReadReplyHeader(r); header.Xid != proto.XidPing || c.awaitsPing() {
			return header, r.Rest(), r.Err()
		}
	}
}

func (c *Conn) awaitsPing() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.pending, func(p call) bool { return p.op == proto.OpPing })
}

func (c *Conn) readFrame() ([]byte, error) {
	if !c.hasFrame() {
		if err := c.socket.SetReadDeadline(time.Now().Add(c.Timeout)); err != nil {
			return nil, err
		}
	}
	var size uint32
	if err := binary.Read(c.in, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxFrameSize {
		return nil, fmt.Errorf("%s sent a frame of %d bytes; is it a ZooKeeper client port?", c.socket.RemoteAddr(), size)
	}
	payload, err := jute.ReadField(c.in, nil, min(int(size), trustedAfter))
	if err != nil || len(payload) == int(size) {
		return payload, err
	}
	whole := make([]byte, size)
	_, err = io.ReadFull(c.in, whole[copy(whole, payload):])
	return whole, err
}

// hasFrame reports whether the next frame can be read without the socket.
func (c *Conn) hasFrame() bool {
	buffered, _ := c.in.Peek(c.in.Buffered()) // That much is there.
	r := jute.NewReader(buffered)
	return r.Buffer() != nil && r.Err() == nil
}
