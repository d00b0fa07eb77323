package port

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

const (
	lengthSize = 4
	// A connection's buffer starts small, as most are idle, and grows when it fills.
	minBuffer = 1 << 10
	maxBuffer = chain.MaxReusedFrame
	// maxBurst bounds the requests that are decoded at once.
	maxBurst = 128
)

// errRefused marks a frame that the server will not take.
var errRefused = errors.New("refused a request")

// frameReader cuts a stream into frames.
type frameReader struct {
	source   io.Reader
	maxFrame int
	// reserve may refuse a frame by its size, before its bytes are read.
	reserve func(size int) error
	// receiveLarge reads a frame that is larger than the buffer. The header is all of it that has arrived.
	receiveLarge func(header []byte, size int, source io.Reader) ([]byte, error)
	// keeper is nil unless the client has asked for one of Keeper's framings.
	keeper *keeperFraming

	buf        []byte
	start, end int
	burst      [][]byte
}

// peek returns the next n bytes, at most maxBuffer, without consuming them.
func (r *frameReader) peek(n int) ([]byte, error) {
	for r.end-r.start < n {
		unread := r.buf[r.start:r.end]
		if n > len(r.buf) || r.end == len(r.buf) && len(r.buf) < maxBuffer {
			r.buf = make([]byte, min(max(n, 2*len(r.buf), minBuffer), maxBuffer))
		}
		r.start, r.end = 0, copy(r.buf, unread)
		read, err := r.source.Read(r.buf[r.end:])
		if r.end += read; err != nil {
			return nil, err
		}
	}
	return r.buf[r.start : r.start+n], nil
}

// after returns the stream past n bytes that have been peeked at.
func (r *frameReader) after(n int) io.Reader {
	return io.MultiReader(bytes.NewReader(r.buf[r.start+n:r.end]), r.source)
}

// next waits for one frame, and returns it with all that has arrived whole
// behind it, up to limit frames. They are valid until the next call.
func (r *frameReader) next(limit int) ([][]byte, error) {
	clear(r.burst)
	if r.keeper != nil {
		return r.nextOfKeeper(limit)
	}
	first, err := r.waitForFrame()
	if err != nil {
		return nil, err
	}
	r.burst = append(r.burst[:0], first)
	for len(r.burst) < limit && r.admitBuffered() {
		r.burst = append(r.burst, r.take(r.size()))
	}
	return r.burst, nil
}

// admitBuffered reports whether a frame has arrived whole and may be taken. If
// not, waitForFrame will wait for it, or say why it is refused.
func (r *frameReader) admitBuffered() bool {
	buffered := r.end - r.start - lengthSize
	return buffered >= 0 && r.size() <= buffered && r.admit(r.size()) == nil
}

func (r *frameReader) waitForFrame() ([]byte, error) {
	if _, err := r.peek(lengthSize); err != nil {
		return nil, err
	}
	size := r.size()
	if err := r.admit(size); err != nil {
		return nil, err
	}
	if lengthSize+size <= maxBuffer {
		if _, err := r.peek(lengthSize + size); err != nil {
			return nil, err
		}
		return r.take(size), nil
	}
	return r.waitForLargeFrame(size)
}

func (r *frameReader) waitForLargeFrame(size int) ([]byte, error) {
	if _, err := r.peek(lengthSize + proto.RequestHeaderSize); err != nil {
		return nil, err
	}
	head, rest := r.buf[r.start:r.end], r.after(lengthSize)
	r.start, r.end = 0, 0
	if r.keeper != nil && r.keeper.blocks != nil {
		r.keeper.blocks.paidFor = lengthSize + size - len(head)
	}
	return r.receiveLarge(head[lengthSize:], size, rest)
}

func (r *frameReader) size() int { return int(int32(binary.BigEndian.Uint32(r.buf[r.start:]))) }

func (r *frameReader) admit(size int) error {
	switch {
	case size > r.maxFrame:
		return fmt.Errorf("%w of %d bytes, as jute.maxbuffer is %d: raise it, or check that the client speaks ZooKeeper without TLS",
			errRefused, size, r.maxFrame)
	case size < proto.RequestHeaderSize:
		return fmt.Errorf("%w with a length of %d: check that the client speaks ZooKeeper", errRefused, size)
	}
	return r.reserve(size)
}

func (r *frameReader) take(size int) []byte {
	r.start += lengthSize + size
	return r.buf[r.start-size : r.start]
}
