package port

import (
	"bytes"
	"encoding/binary"
	"fmt"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// This file turns requests in ClickHouse Keeper's framings into plain frames, so that the chain knows of no others.

const (
	// maxTrace bounds a tracing context. The W3C's advice for its one part of free length is 512 bytes.
	maxTrace   = 15 << 10
	traceLines = 4
	// minHello is the length of a request for a session, less the flag that old clients lack.
	minHello = 44
)

// keeperFraming is what a [frameReader] must know of such a connection.
type keeperFraming struct {
	blocks *blockReader // Nil without compression.
	xids   *xidQueue    // Nil with 32-bit xids.
	traces *traceSkipper
	// isPlain says that the buffer starts at a frame, whose header is ZooKeeper's by now.
	isPlain bool
}

// mendHelloLength makes the length of a first frame count all of it.
func (r *frameReader) mendHelloLength() error {
	if size := r.size(); size == minHello || size == minHello+1 {
		head, err := r.peek(lengthSize + 4)
		if err != nil {
			return err
		}
		version := int32(binary.BigEndian.Uint32(head[lengthSize:]))
		binary.BigEndian.PutUint32(head, uint32(size+proto.UncountedBytes(version)))
	}
	return nil
}

// reframe switches both directions to a framing. The outbox must be unused.
func (c *conn) reframe(frames *frameReader, framing proto.Framing) {
	frames.reframe(framing, c.port.metrics)
	if framing.Compressed || framing.Xid64 {
		replies := &replyWriter{Conn: c.stream, compresses: framing.Compressed, xids: frames.keeper.xids}
		c.port.mu.Lock()
		defer c.port.mu.Unlock()
		c.out = chain.NewOutbox(replies, c.port.budget)
	}
}

func (r *frameReader) reframe(framing proto.Framing, m *metrics.Port) {
	r.keeper = new(keeperFraming)
	if framing.Compressed {
		m.Compressed.Add(1)
		r.keeper.blocks = newBlockReader(r.after(0))
		r.source, r.buf, r.start, r.end = r.keeper.blocks, nil, 0, 0
	}
	if framing.Xid64 {
		m.Xid64.Add(1)
		r.keeper.xids = new(xidQueue)
	}
	if framing.Traced {
		m.Traced.Add(1)
		r.keeper.traces = &traceSkipper{contexts: &m.TraceContexts}
	}
}

// nextOfKeeper is [frameReader.next] for Keeper's framings.
func (r *frameReader) nextOfKeeper(limit int) ([][]byte, error) {
	for !r.makePlain() {
		if traces := r.keeper.traces; traces != nil && traces.err != nil {
			return nil, traces.err
		}
		if _, err := r.peek(r.end - r.start + 1); err != nil {
			return nil, err
		}
	}
	first, err := r.waitForFrame()
	if err != nil {
		return nil, err
	}
	if blocks := r.keeper.blocks; blocks != nil && blocks.previewed > 0 { // No checksum has vouched for this frame.
		return nil, errCrowdedBlock
	}
	r.burst = append(r.burst[:0], first)
	for r.keeper.endFrame(); len(r.burst) < limit && r.makePlain() && r.admitBuffered(); r.keeper.endFrame() {
		r.burst = append(r.burst, r.take(r.size()))
	}
	return r.burst, nil
}

func (k *keeperFraming) endFrame() {
	if k.isPlain = false; k.traces != nil {
		k.traces.isDue = true
	}
}

// makePlain skips the last frame's trailer, and rewrites the next one's header in place.
// It reports false if more must arrive first.
func (r *frameReader) makePlain() bool {
	k := r.keeper
	if k.isPlain {
		return true
	}
	if k.traces != nil {
		if r.start += k.traces.skip(r.buf[r.start:r.end]); k.traces.isDue {
			return false
		}
	}
	if k.xids != nil {
		head := r.buf[r.start:r.end]
		if len(head) < lengthSize+xidGrowth+proto.RequestHeaderSize {
			return false
		}
		size, xid := max(r.size(), xidGrowth)-xidGrowth, int64(binary.BigEndian.Uint64(head[lengthSize:]))
		if op := proto.Op(binary.BigEndian.Uint32(head[lengthSize+8:])); op != proto.OpPing { // Its reply has a fixed xid.
			k.xids.push(xid)
		}
		r.start += xidGrowth
		binary.BigEndian.PutUint32(r.buf[r.start:], uint32(size))
		binary.BigEndian.PutUint32(r.buf[r.start+lengthSize:], uint32(narrow(xid)))
	}
	k.isPlain = true
	return true
}

// traceSkipper passes over what follows a request: a 0, or a 1 and four lines of text. Paddock records no spans.
type traceSkipper struct {
	contexts    *metrics.Counter
	isDue       bool
	lines, size int // The lines that are yet to come, and the bytes so far.
	err         error
}

// skip returns how many bytes at the front of buffered are the trailer's. It clears isDue at the last.
func (t *traceSkipper) skip(buffered []byte) (n int) {
	for t.isDue && t.err == nil && n < len(buffered) {
		if t.lines > 0 {
			n += t.skipLine(buffered[n:])
			continue
		}
		switch flag := buffered[n]; flag {
		case 0:
			t.isDue = false
		case 1:
			t.lines, t.size = traceLines, 0
			t.contexts.Add(1)
		default:
			t.err = fmt.Errorf("%w that is followed by %#02x, where a tracing context or its absence must be: "+
				"turn off pass_opentelemetry_tracing_context", errRefused, flag)
		}
		n++
	}
	return n
}

func (t *traceSkipper) skipLine(buffered []byte) int {
	_, rest, isWhole := bytes.Cut(buffered, []byte{'\n'})
	n := len(buffered) - len(rest)
	if t.size += n; t.size > maxTrace {
		t.err = fmt.Errorf("%w with a tracing context of more than %d bytes: shorten its tracestate", errRefused, maxTrace)
	} else if isWhole {
		t.lines--
		t.isDue = t.lines > 0
	}
	return n
}
