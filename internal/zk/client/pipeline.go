package client

import (
	"bufio"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	// MaxInFlight is half of the requests at which Apache stops reading from all its clients.
	MaxInFlight = 512
	// maxBytesInFlight counts requests, and the replies that they are expected to get.
	maxBytesInFlight = 2 << 20
	socketBatchBytes = 64 << 10
)

// Pipeline keeps many requests in flight on a connection, and bounds their number
// and bytes. It pings and reads by itself, so its session outlasts a caller that
// is idle or blocked. One goroutine may use it.
//
// After a method has failed, no handler of an earlier request is called.
type Pipeline struct {
	// LastZxid is the highest that a reply has shown.
	LastZxid int64

	conn    *Conn
	explain func(cause error, unanswered string) error
	replies chan rawReply // It has room for all that are in flight.
	lost    chan struct{} // Closed once cause is set.
	cause   error

	flights      [MaxInFlight]flight // A ring.
	first, count int
	bytes        int
	isAbandoned  bool // Nobody wants the replies that are due.

	sending sync.Mutex
	unsent  []byte
}

type flight struct {
	path   string
	bytes  int
	handle func(rawReply) error
}

// NewPipeline takes conn over. It calls onEvent from another goroutine. If the connection
// fails, explain makes the error from the cause and the first path that got no reply.
func NewPipeline(conn *Conn, onEvent func(Event), explain func(cause error, unanswered string) error) *Pipeline {
	p := &Pipeline{conn: conn, explain: explain, replies: make(chan rawReply, MaxInFlight), lost: make(chan struct{})}
	conn.Timeout = time.Duration(conn.Handshake.TimeoutMs) * time.Millisecond
	conn.in = bufio.NewReaderSize(conn.in, socketBatchBytes)
	go p.listen(onEvent)
	go p.ping()
	return p
}

func (p *Pipeline) listen(onEvent func(Event)) {
	defer close(p.replies)
	defer close(p.lost) // First, so that whoever gets the error also finds it lost.
	defer p.conn.Close()
	for {
		var raw rawReply
		if raw, p.cause = p.conn.receive(onEvent); p.cause != nil {
			return
		}
		if raw.op != proto.OpPing && raw.op != 0 {
			p.replies <- raw
		}
	}
}

func (p *Pipeline) ping() {
	for {
		select {
		case <-p.lost:
			return
		case <-time.After(p.conn.Timeout / 3):
			p.enqueue(proto.Request{Op: proto.OpPing})
			p.flush()
		}
	}
}

// Lost is closed once the connection has failed.
func (p *Pipeline) Lost() <-chan struct{} { return p.lost }

// Cause says why the connection was lost, once it has been.
func (p *Pipeline) Cause() error { return p.cause }

// Close drops the connection. The session lives on until it expires.
func (p *Pipeline) Close() {
	p.conn.Close()
	<-p.lost
}

// EndSession closes the session, and then the connection.
func (p *Pipeline) EndSession(ctx context.Context) {
	_, _ = p.Do(ctx, proto.Request{Op: proto.OpCloseSession}) // If it fails, the session expires.
	p.Close()
}

// Do sends req, and waits for its reply and all before it. A refusal is the reply's Code.
func (p *Pipeline) Do(ctx context.Context, req proto.Request) (reply Reply, err error) {
	if err = p.Send(ctx, req, 0, func(r Reply) error { reply = r; return nil }); err == nil {
		err = p.Wait(ctx)
	}
	return reply, err
}

// Send queues req, whose reply is expected to take about replyBytes. A later call
// of a method passes the reply to handle, and fails if that does. Handlers run
// in order, and must not use the pipeline.
func (p *Pipeline) Send(ctx context.Context, req proto.Request, replyBytes int, handle func(Reply) error) error {
	path := req.Path // The rest of req need not be kept.
	return p.send(ctx, req, replyBytes, func(raw rawReply) error {
		reply, err := raw.decode()
		if err != nil {
			return p.explain(err, path)
		}
		return handle(reply)
	})
}

func (p *Pipeline) send(ctx context.Context, req proto.Request, replyBytes int, handle func(rawReply) error) (err error) {
	switch {
	case p.isAbandoned: // Apache's reply to a login would overtake those that are due.
		err = p.Wait(ctx)
	case p.count == MaxInFlight || p.bytes >= maxBytesInFlight:
		err = p.settle(ctx, MaxInFlight/2, maxBytesInFlight/2)
	}
	if err != nil {
		return err
	}
	size, unsent := p.enqueue(req)
	p.flights[(p.first+p.count)%MaxInFlight] = flight{req.Path, size + replyBytes, handle}
	p.count, p.bytes, p.isAbandoned = p.count+1, p.bytes+size+replyBytes, false
	if unsent >= socketBatchBytes {
		p.flush()
	}
	return nil
}

func (p *Pipeline) enqueue(req proto.Request) (size, unsent int) {
	p.sending.Lock()
	defer p.sending.Unlock()
	before := len(p.unsent)
	p.unsent = p.conn.appendFrame(p.unsent, req)
	return len(p.unsent) - before, len(p.unsent)
}

func (p *Pipeline) flush() {
	p.sending.Lock()
	defer p.sending.Unlock()
	// Whatever else fails a send fails the listener too, after the replies that have come.
	if len(p.unsent) > 0 && errors.Is(p.conn.SendRaw(p.unsent), os.ErrDeadlineExceeded) {
		p.conn.Close()
	}
	p.unsent = p.unsent[:0]
}

// Wait handles every reply that is due.
func (p *Pipeline) Wait(ctx context.Context) error { return p.settle(ctx, 0, 0) }

// Abandon is for a caller that gives up for a reason of its own. Its requests
// still reach the server, but their handlers are not called.
func (p *Pipeline) Abandon() {
	p.flush()
	p.isAbandoned = true
}

// settle handles replies until no more than count requests and bytes are in flight.
func (p *Pipeline) settle(ctx context.Context, count, bytes int) error {
	p.flush()
	err := ctx.Err()
	for err == nil && (p.count > count || p.bytes > bytes) {
		err = p.handleNext(ctx)
	}
	if err != nil {
		p.Abandon()
	}
	return err
}

func (p *Pipeline) handleNext(ctx context.Context) error {
	f := p.flights[p.first]
	select {
	case <-ctx.Done():
		return ctx.Err()
	case raw, ok := <-p.replies:
		if !ok {
			return p.explain(p.cause, f.path)
		}
		p.flights[p.first] = flight{}
		p.first, p.count, p.bytes = (p.first+1)%MaxInFlight, p.count-1, p.bytes-f.bytes
		if p.LastZxid = max(p.LastZxid, raw.Zxid); p.isAbandoned {
			return nil
		}
		return f.handle(raw)
	}
}
