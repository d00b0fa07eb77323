package bench

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// errFinished means that the end marker was answered.
var errFinished = errors.New("finished")

// conn is one connection under load. Its goroutine receives, and sends too unless
// there is a schedule: then [pace] does.
type conn struct {
	session  *client.Conn
	inFlight int64
	start    time.Time // Times count from here.
	schedule schedule
	stopping <-chan struct{}
	tally    *tally

	// Only the sender changes these.
	script        Script
	out           []byte
	sent          int64
	sentEndMarker bool
	calls         []call       // A ring, of a power of two.
	published     atomic.Int64 // The receiver may read this many calls. It follows sent, once a batch.

	// Only the receiver changes these.
	in       []byte
	events   int // Since the last reply.
	answered atomic.Int64
}

// call is a request in flight.
type call struct {
	due      time.Duration // When it was meant to be sent.
	expected Expected
}

func newConn(session *client.Conn, script Script, inFlight int) *conn {
	const firstRoom = 256
	return &conn{
		session: session, script: script, inFlight: int64(inFlight),
		calls: make([]call, 1<<bits.Len(uint(inFlight-1))), in: make([]byte, 0, firstRoom),
	}
}

func (c *conn) call(request int64) *call { return &c.calls[int(request)&(len(c.calls)-1)] }

func (c *conn) run() (err error) {
	socket := c.session.Socket()
	if plain, ok := socket.(syscall.Conn); ok {
		err = c.runPlain(plain)
	} else {
		err = c.runTLS(socket)
	}
	if errors.Is(err, errFinished) {
		return nil
	}
	socket.Close()
	return fmt.Errorf("lost a connection to %s: %w", socket.RemoteAddr(), err)
}

// runPlain stays inside one call of [syscall.RawConn.Read], which waits for input each
// time that it is told false. A plain Read would first try the socket just after
// each send, when it is empty.
func (c *conn) runPlain(socket syscall.Conn) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	if waitErr := raw.Read(func(fd uintptr) bool { err = c.exchange(int(fd)); return err != nil }); waitErr != nil {
		return waitErr
	}
	return err
}

// exchange receives and sends, until only more input lets it go on.
func (c *conn) exchange(fd int) error {
	for {
		emptied, err := c.fill(func(room []byte) (int, error) { return readNow(fd, room) })
		if err != nil {
			return err
		}
		now := time.Since(c.start)
		if err := c.countReplies(now); err != nil {
			return err
		}
		if c.schedule.every == 0 {
			if err := c.send(fd, now); err != nil {
				return err
			}
			if len(c.out) > 0 { // The server may be waiting for us to read.
				if err := awaitReadOrWrite(fd); err != nil {
					return err
				}
				continue
			}
		}
		if emptied {
			return nil
		}
	}
}

func (c *conn) fill(read func([]byte) (int, error)) (emptied bool, err error) {
	room := c.in[len(c.in):cap(c.in)]
	n, err := read(room)
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return true, nil
	case err != nil:
		return false, err
	case n == 0:
		return false, io.EOF
	}
	c.in = c.in[:len(c.in)+n]
	if n == len(room) && n < bufferSize { // It grows until one read takes all that is in flight, or a large piece of it.
		c.in = slices.Grow(c.in, min(len(c.in), bufferSize))
	}
	return n < len(room), nil
}

// countReplies checks and counts the whole replies that have arrived.
func (c *conn) countReplies(now time.Duration) error {
	c.tally.Lock()
	defer c.tally.Unlock()
	rest, answered, published := c.in, c.answered.Load(), c.published.Load()
	for len(rest) >= headerSize {
		size, xid, code := readHeader(rest)
		isReply := xid != endMarkerXid && xid != proto.XidEvent && xid != proto.XidPing
		if isReply && answered == published || size < headerSize {
			return fmt.Errorf("got %d bytes with xid %d, which nothing asked for", size, xid)
		}
		if isReply {
			expected := c.call(answered).expected
			isOK := code == proto.OK && expected.allows(size-headerSize, c.events)
			if isRefusal := code != proto.OK && size == headerSize; xid != xidOf(answered) || !isOK && !isRefusal {
				return fmt.Errorf("expected the reply to xid %d, of %v, and got %d bytes with xid %d and the code %v after %d events",
					xidOf(answered), expected, size, xid, code, c.events)
			}
		}
		if size > len(rest) {
			break
		}
		switch rest = rest[size:]; {
		case xid == endMarkerXid:
			return errFinished
		case xid == proto.XidEvent:
			c.events++
		case isReply:
			if code == proto.OK {
				c.tally.count(now - c.call(answered).due)
			} else {
				c.tally.sample.Refusals[code]++
			}
			answered, c.events = answered+1, 0
		}
	}
	c.in = slices.Grow(c.in[:copy(c.in, rest)], 1)
	c.answered.Store(answered)
	return nil
}

// send replaces the requests that were answered. It leaves in c.out what the socket has no room for.
func (c *conn) send(fd int, now time.Duration) error {
	for c.compose(now); len(c.out) > 0; c.compose(now) {
		n, err := writeNow(fd, c.out)
		if errors.Is(err, syscall.EAGAIN) {
			return nil
		} else if err != nil {
			return err
		}
		c.out = c.out[:copy(c.out, c.out[n:])]
	}
	return nil
}

func (c *conn) compose(now time.Duration) {
	select {
	case <-c.stopping:
		c.appendEndMarker()
	default:
		for c.hasRoom() {
			c.appendRequest(now)
		}
		c.published.Store(c.sent)
	}
}

func (c *conn) hasRoom() bool {
	return c.sent-c.answered.Load() < c.inFlight && len(c.out) < bufferSize
}

func (c *conn) appendRequest(due time.Duration) {
	at, call := len(c.out), c.call(c.sent)
	c.out, call.expected = c.script(c.out)
	call.due = due
	binary.BigEndian.PutUint32(c.out[at+xidAt:], uint32(xidOf(c.sent)))
	c.sent++
}

func (c *conn) appendEndMarker() {
	if !c.sentEndMarker {
		c.out, c.sentEndMarker = append(c.out, endMarker...), true
	}
}

// awaitReadOrWrite waits until fd can be read or written. It holds up a thread,
// which matters little, as only large values fill a socket.
func awaitReadOrWrite(fd int) error {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN | unix.POLLOUT}}, int(serverTimeout.Milliseconds()))
	switch {
	case errors.Is(err, syscall.EINTR):
		return nil
	case err == nil && ready == 0:
		return fmt.Errorf("it has read nothing for %s", serverTimeout)
	}
	return err
}
