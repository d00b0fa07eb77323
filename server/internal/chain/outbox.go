package chain

import (
	"net"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// This file queues a connection's outgoing frames, and coalesces them into
// few writes. Queueing never blocks, so a slow client stalls nobody else.

const (
	// backlogBytes is where a connection stops taking requests until it has written.
	backlogBytes = 256 << 10
	// maxEventBytes bounds unsent events, which pausing the reader cannot do.
	maxEventBytes = 32 << 20
)

// Outbox is safe for concurrent use.
type Outbox struct {
	conn   net.Conn
	budget *Budget
	news   base.Signal // Tells a withheld flush of a ping or a hang-up.
	closed chan struct{}
	close  sync.Once

	mu     sync.Mutex
	own    []byte   // Headers, and the bodies that were copied.
	box    *[]byte  // Takes own back to the pool.
	shared []insert // In the order of their places.
	holdings
	eventBytes int
	frames     int64
	traffic    Traffic
	hangingUp  bool
	farewell   func() // If it is not nil, it comes between the last flush and the close.
	writer
	release <-chan struct{} // Nil unless frames are withheld.
	resumed <-chan struct{} // Likewise, until the next term may answer.
	pings   []byte          // Replies that pass those.

	writeMu            sync.Mutex
	sending, receiving transfer
	stallCheck         *lazyTimer
}

// sharedBody is a part of a reply, and never changes once it is encoded.
type sharedBody struct {
	done   chan struct{} // Nil, or closed once pieces is set.
	pieces [][]byte
	size   int        // They come to no more than this.
	code   proto.Code // Set with pieces, if the body is the whole reply's and that has failed.
}

// isEncoded is true of nil.
func (b *sharedBody) isEncoded() bool {
	if b == nil || b.done == nil {
		return true
	}
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// splice is what goes into a reply's body at one place, and is spared a copy into it: data, or a shared body.
type splice struct {
	at     int
	data   []byte
	shared *sharedBody
}

func (s *splice) len() int {
	if s.shared != nil {
		return s.shared.size
	}
	return len(s.data)
}

// insert is a shared body and its place in what an outbox has queued.
type insert struct {
	*sharedBody
	header       proto.ReplyHeader
	headerAt, at int
	ownSize      int // Of the rest of the reply's body.
}

const frameOverhead = 20

// NewOutbox returns an outbox that writes to conn, and owns closing it.
func NewOutbox(conn net.Conn, budget *Budget) *Outbox {
	o := &Outbox{conn: conn, budget: budget, news: base.NewSignal(), closed: make(chan struct{})}
	o.sending.origin, o.receiving.origin, o.stallCheck = time.Now(), time.Now(), newLazyTimer(o.evictIfStalled)
	o.signal = base.NewSignal()
	o.retirement = newLazyTimer(o.signal.Send)
	return o
}

// Send queues a frame with a copy of body.
func (o *Outbox) Send(h proto.ReplyHeader, body []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.appendFrame(h, body)
}

// SendSpliced is Send for a body that has s in it. A shared one is not copied, and need not have been encoded yet.
func (o *Outbox) SendSpliced(h proto.ReplyHeader, body []byte, s splice) {
	o.mu.Lock()
	defer o.mu.Unlock()
	size := len(body) + s.len()
	o.appendHeader(h, size)
	if s.shared == nil {
		o.count(h, frameOverhead+size)
	} else {
		o.shared = append(o.shared, insert{s.shared, h, len(o.own) - frameOverhead, len(o.own) + s.at, len(body)})
	}
	o.own = append(append(append(o.own, body[:s.at]...), s.data...), body[s.at:]...)
}

// SendEvent is Send for a watch event. It reports false, and queues nothing, if
// the client is too far behind.
func (o *Outbox) SendEvent(zxid int64, body []byte) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.isTooFarBehind() {
		return false
	}
	o.eventBytes += frameOverhead + len(body)
	o.appendFrame(proto.ReplyHeader{Xid: proto.XidEvent, Zxid: zxid}, body)
	return true
}

func (o *Outbox) appendFrame(h proto.ReplyHeader, body []byte) {
	o.appendHeader(h, len(body))
	o.count(h, frameOverhead+len(body))
	o.own = append(o.own, body...)
}

func (o *Outbox) appendHeader(h proto.ReplyHeader, bodySize int) {
	if o.box == nil {
		o.box = buffers.Get().(*[]byte)
		o.own = *o.box
	}
	o.own = h.AppendFrame(o.own, bodySize)
	o.queued += frameOverhead + bodySize
	o.frames++
	o.settle()
}

func (o *Outbox) count(h proto.ReplyHeader, frameSize int) {
	if h.Xid == proto.XidEvent {
		o.traffic.EventBytes += frameSize
	} else {
		o.traffic.Add(Traffic{ReplyBytes: frameSize, LastReply: frameSize, SmallestReply: frameSize, LargestReply: frameSize})
	}
}

// Frames returns how many frames have been queued, ever.
func (o *Outbox) Frames() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.frames
}

// Flush writes what is queued, on the caller's goroutine. A failure closes the
// connection.
func (o *Outbox) Flush() {
	o.writeMu.Lock()
	defer o.writeMu.Unlock()
	o.mu.Lock()
	own, box, shared, size, release, resumed := o.own, o.box, o.shared, o.queued, o.release, o.resumed
	// A buffer from the pool may be much larger than its contents.
	o.own, o.box, o.shared, o.writing, o.queued, o.eventBytes = nil, nil, nil, max(size, cap(own)), 0, 0
	o.settle()
	o.mu.Unlock()
	if resumed != nil && !o.awaitRelease(resumed) || release != nil && !o.awaitRelease(release) || size > 0 && o.write(own, shared) != nil {
		o.Close()
	}
	if box != nil {
		recycle(box, own)
		o.mu.Lock()
		defer o.mu.Unlock()
		o.writing = 0
		o.settle()
	}
}

func (o *Outbox) write(own []byte, shared []insert) error {
	defer o.sending.end()
	if shared == nil && len(own) <= progressBytes {
		o.sending.progress()
		_, err := o.conn.Write(own)
		return err
	}
	var pieces net.Buffers
	var from int
	for _, in := range shared {
		if in.done != nil {
			<-in.done
		}
		size := in.ownSize
		for _, piece := range in.pieces {
			size += len(piece)
		}
		in.header.Code = in.code
		in.header.AppendFrame(own[in.headerAt:in.headerAt], size) // Only now are its length and its code sure.
		o.mu.Lock()
		o.count(in.header, frameOverhead+size)
		o.mu.Unlock()
		pieces, from = append(append(pieces, own[from:in.at]), in.pieces...), in.at
	}
	for pieces = append(pieces, own[from:]); len(pieces) > 0; {
		var next net.Buffers
		next, pieces = cutBuffers(pieces, progressBytes)
		o.sending.progress()
		if _, err := next.WriteTo(o.conn); err != nil {
			return err
		}
	}
	return nil
}

// cutBuffers takes up to size bytes from the front.
func cutBuffers(all net.Buffers, size int) (front, rest net.Buffers) {
	for i, piece := range all {
		if len(piece) > size {
			all[i] = piece[size:]
			return append(all[:i:i], piece[:size]), all[i:]
		}
		size -= len(piece)
	}
	return all, nil
}

// Close closes the connection at once.
func (o *Outbox) Close() {
	o.close.Do(func() {
		close(o.closed)
		o.conn.Close()
		o.mu.Lock()
		defer o.mu.Unlock()
		o.isClosed = true
		o.signal.Send()
		o.settle()
	})
}

// Closed is closed when the connection is.
func (o *Outbox) Closed() <-chan struct{} { return o.closed }
