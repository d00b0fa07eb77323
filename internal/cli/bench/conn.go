package bench

import (
	"errors"
	"fmt"
	"io"
	"math/bits"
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
	frames   *templates
	inFlight int64
	start    time.Time // Times count from here.
	schedule schedule
	stopping <-chan struct{}
	tally    *tally

	// Only the sender uses these.
	values        *Values
	out           []byte
	sent          int64
	sentAt        []time.Duration // A ring, of a power of two.
	sentEndMarker bool

	// Only the receiver changes these.
	in       []byte
	answered atomic.Int64
}

func newConn(session *client.Conn, frames *templates, cfg Config) *conn {
	// With a byte to spare, a read of all that can be in flight is seen to have emptied the socket.
	room := max(frames.readReplySize, min(cfg.InFlight*frames.readReplySize, bufferSize)) + 1
	return &conn{
		session: session, frames: frames, inFlight: int64(cfg.InFlight), values: NewValues(cfg.ValueSize),
		sentAt: make([]time.Duration, 1<<bits.Len(uint(cfg.InFlight-1))), in: make([]byte, 0, room),
	}
}

// run stays inside one call of [syscall.RawConn.Read], which waits for input each
// time that it is told false. A plain Read would first try the socket just after
// each send, when it is empty.
func (c *conn) run() error {
	socket := c.session.Socket()
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return err
	}
	if waitErr := raw.Read(func(fd uintptr) bool { err = c.exchange(int(fd)); return err != nil }); waitErr != nil {
		err = waitErr
	}
	if errors.Is(err, errFinished) {
		return nil
	}
	socket.Close()
	return fmt.Errorf("lost a connection to %s: %w", socket.RemoteAddr(), err)
}

// exchange receives and sends, until only more input lets it go on.
func (c *conn) exchange(fd int) error {
	for {
		emptied, err := c.fill(fd)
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

func (c *conn) fill(fd int) (emptied bool, err error) {
	room := c.in[len(c.in):cap(c.in)]
	n, err := readNow(fd, room)
	switch {
	case errors.Is(err, syscall.EAGAIN):
		return true, nil
	case err != nil:
		return false, err
	case n == 0:
		return false, io.EOF
	}
	c.in = c.in[:len(c.in)+n]
	return n < len(room), nil
}

// countReplies checks and counts the whole replies that have arrived.
func (c *conn) countReplies(now time.Duration) error {
	c.tally.Lock()
	defer c.tally.Unlock()
	rest, answered := c.in, c.answered.Load()
	for ; len(rest) >= headerSize; answered++ {
		size, xid, code := readHeader(rest)
		isOK := code == proto.OK && (size == c.frames.readReplySize || size == c.frames.writeReplySize)
		isRefusal := code != proto.OK && size == headerSize
		if xid != endMarkerXid && (xid != xidOf(answered) || !isOK && !isRefusal) {
			return fmt.Errorf("expected the reply to xid %d, and got %d bytes with xid %d and the code %v", xidOf(answered), size, xid, code)
		}
		if size > len(rest) {
			break
		}
		switch rest = rest[size:]; {
		case xid == endMarkerXid:
			return errFinished
		case isOK:
			c.tally.count(now - c.due(answered))
		default:
			c.tally.sample.Refusals[code]++
		}
	}
	c.in = c.in[:copy(c.in, rest)]
	c.answered.Store(answered)
	return nil
}

// due returns when a request in flight was meant to be sent.
func (c *conn) due(request int64) time.Duration {
	if c.schedule.every > 0 {
		return c.schedule.due(request)
	}
	return c.sentAt[int(request)&(len(c.sentAt)-1)]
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
			c.sentAt[int(c.sent)&(len(c.sentAt)-1)] = now
			c.appendRequest()
		}
	}
}

func (c *conn) hasRoom() bool {
	return c.sent-c.answered.Load() < c.inFlight && len(c.out) < bufferSize
}

func (c *conn) appendRequest() {
	c.out = c.frames.appendRequest(c.out, xidOf(c.sent), c.values)
	c.sent++
}

func (c *conn) appendEndMarker() {
	if !c.sentEndMarker {
		c.out, c.sentEndMarker = append(c.out, c.frames.endMarker...), true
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
