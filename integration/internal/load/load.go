// Package load measures how many requests a second a server answers. It shares
// its cores with that server, so it batches its writes and allocates nothing
// for a request.
package load

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/client"
	"github.com/paddock-zk/paddock/internal/jute"
	"github.com/paddock-zk/paddock/internal/proto"
)

const (
	connections = 16
	inFlight    = 64 // On each connection.
	znodes      = 1000
	dataSize    = 100 // Hex digits.
	timeout     = time.Minute
)

func znodePath(i int) string { return fmt.Sprintf("/load-%04d", i) }

// Populate creates the znodes that [Rate] uses.
func Populate(conn *client.Conn) error {
	for i := range znodes {
		reply, err := conn.Do(proto.Request{Op: proto.OpCreate, Path: znodePath(i), Data: make([]byte, dataSize), ACL: acl.Open.Entries()})
		if err != nil {
			return err
		}
		if reply.Code != proto.OK {
			return fmt.Errorf("create %s: %v", znodePath(i), reply.Code)
		}
	}
	return nil
}

// Rate sends setData or getData for random znodes, and returns the replies a
// second after the warm-up. Any reply but OK, or out of order, is an error.
func Rate(addr string, op proto.Op, warmUp, measured time.Duration) (float64, error) {
	paths := make([]string, znodes)
	for i := range paths {
		paths[i] = znodePath(i)
	}
	ctx, stop := context.WithCancel(context.Background())
	group, ctx := errgroup.WithContext(ctx)
	var replies atomic.Int64
	for range connections {
		group.Go(func() error {
			socket, err := net.Dial("tcp", addr)
			if err != nil {
				return err
			}
			defer socket.Close()
			if err := socket.SetDeadline(time.Now().Add(warmUp + measured + timeout)); err != nil {
				return err
			}
			d := driver{socket: socket, in: bufio.NewReaderSize(socket, 64<<10), op: op, paths: paths}
			return d.run(ctx, &replies)
		})
	}
	countAfter := func(pause time.Duration) (int64, time.Time) {
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
		return replies.Load(), time.Now()
	}
	before, start := countAfter(warmUp)
	after, end := countAfter(measured)
	stop()
	return float64(after-before) / end.Sub(start).Seconds(), group.Wait()
}

// driver keeps one connection full.
type driver struct {
	socket         net.Conn
	in             *bufio.Reader
	out            []byte
	op             proto.Op
	paths          []string
	sent, answered int32 // The last xids.
}

func (d *driver) run(ctx context.Context, replies *atomic.Int64) error {
	if _, err := d.socket.Write(proto.Hello{TimeoutMs: int32(timeout.Milliseconds())}.AppendFrame(nil)); err != nil {
		return err
	}
	if _, err := d.readFrame(); err != nil {
		return err
	}
	for ctx.Err() == nil {
		if err := d.refill(); err != nil {
			return err
		}
		before := d.answered
		for more := true; more; more = d.in.Buffered() > 0 {
			if err := d.receive(); err != nil {
				return err
			}
		}
		replies.Add(int64(d.answered - before))
	}
	for d.answered < d.sent { // So that the next load meets an idle server.
		if err := d.receive(); err != nil {
			return err
		}
	}
	return nil
}

func (d *driver) refill() error {
	var digits [dataSize]byte
	d.out = d.out[:0]
	for d.sent-d.answered < inFlight {
		d.sent++
		req := proto.Request{Xid: d.sent, Op: d.op, Path: d.paths[rand.IntN(znodes)], Version: proto.AnyVersion}
		if d.op == proto.OpSetData {
			randomDigits(&digits)
			req.Data = digits[:]
		}
		d.out = req.AppendFrame(d.out)
	}
	_, err := d.socket.Write(d.out)
	return err
}

func randomDigits(digits *[dataSize]byte) {
	var raw [dataSize/2 + 8]byte
	for i := 0; i < dataSize/2; i += 8 {
		binary.LittleEndian.PutUint64(raw[i:], rand.Uint64())
	}
	hex.Encode(digits[:], raw[:dataSize/2])
}

func (d *driver) receive() error {
	payload, err := d.readFrame()
	if err != nil {
		return err
	}
	d.answered++
	r := jute.NewReader(payload)
	header := proto.ReadReplyHeader(r)
	if header.Xid != d.answered || header.Code != proto.OK || d.op == proto.OpGetData && len(r.Buffer()) != dataSize {
		return fmt.Errorf("request %d got the reply %+v", d.answered, header)
	}
	return nil
}

// readFrame returns a payload that is valid until the next read.
func (d *driver) readFrame() ([]byte, error) {
	const lengthSize = 4
	length, err := d.in.Peek(lengthSize)
	if err != nil {
		return nil, err
	}
	frame, err := d.in.Peek(lengthSize + int(binary.BigEndian.Uint32(length)))
	if err != nil {
		return nil, err
	}
	_, err = d.in.Discard(len(frame))
	return frame[lengthSize:], err
}
