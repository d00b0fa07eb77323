package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/objectstore"
)

// One connection to a store carries about 100 MB/s, so a large object comes over several.
const (
	rangeSize      = 2 << 20
	rangesInFlight = objectstore.MaxReadAhead / rangeSize
	// largestUnsplit is not worth a second request.
	largestUnsplit = 2 * rangeSize
	// splitAfter spares the requests of a reader that wants only an object's start.
	splitAfter = 256 << 10
)

var (
	rangeBuffers = sync.Pool{New: func() any { return new([rangeSize]byte) }}

	errOtherBytes = errors.New("the object was replaced while it was read, or the store ignores ranges")
)

// Range is a part of an object. The zero value is all of it.
type Range struct{ Offset, Length int64 }

// Header returns the value of an HTTP Range header, whose last byte is inclusive, or "" for the whole.
func (r Range) Header() string {
	if r == (Range{}) {
		return ""
	}
	return fmt.Sprintf("bytes=%d-%d", r.Offset, r.Offset+r.Length-1)
}

// Ranges serves [objectstore.Ranges].
func (s *Store) Ranges(object objectstore.Object) objectstore.RangeReader {
	return func(ctx context.Context, offset, length int64) ([]byte, error) {
		if err := objectstore.CheckKey(object.Key); err != nil {
			return nil, s.failed("get", object.Key, err)
		}
		if length = min(length, object.Size-offset); length <= 0 {
			return nil, nil
		}
		body := &resumingBody{ctx: ctx, store: s, key: object.Key, offset: offset, end: offset + length}
		if err := body.open(Range{offset, length}); err != nil {
			return nil, s.failed("get", object.Key, err)
		}
		defer body.Close()
		switch body.version = body.answer.Version; body.answer.Length {
		case length:
		case object.Size: // The store ignores ranges.
			body.offset, body.end = 0, object.Size
			if _, err := io.CopyN(io.Discard, body, offset); err != nil {
				return nil, err
			}
		default:
			return nil, s.failed("get", object.Key, errOtherBytes)
		}
		p := make([]byte, length)
		_, err := io.ReadFull(body, p)
		return p, err
	}
}

// splitBody takes an object's first range from the answer to a plain GET, and fetches the others ahead
// of its reader. That answer stays open, and serves the rest if a range cannot be had: the store may
// ignore ranges, or the object may have been replaced or deleted since.
type splitBody struct {
	whole  *resumingBody
	offset int64 // The reader's.

	ctx      context.Context
	cancel   context.CancelFunc
	fetching sync.WaitGroup
	ahead    []*fetchedRange // In order, from the one that the reader needs next.
	asked    int64           // Where they end.
	gaveUp   bool
	err      error
}

// fetchedRange belongs to the reader once done is closed.
type fetchedRange struct {
	done   chan struct{}
	buffer *[rangeSize]byte
	unread []byte
	err    error
}

func split(whole *resumingBody) *splitBody {
	b := &splitBody{whole: whole, asked: rangeSize}
	b.ctx, b.cancel = context.WithCancel(whole.ctx)
	return b
}

func (b *splitBody) Read(p []byte) (n int, err error) {
	switch {
	case b.err != nil:
		return 0, b.err
	case b.gaveUp:
		return b.whole.Read(p)
	case b.offset == b.whole.end:
		return 0, io.EOF
	}
	for b.offset >= splitAfter && len(b.ahead) < rangesInFlight && b.asked < b.whole.end {
		b.askForRange()
	}
	if b.offset < rangeSize {
		n, err = b.whole.Read(p[:min(int64(len(p)), rangeSize-b.offset)])
		b.offset += int64(n)
		return n, err
	}
	next := b.ahead[0]
	if <-next.done; next.err != nil {
		b.giveUp(next.err)
		return b.Read(p)
	}
	n = copy(p, next.unread)
	if b.offset, next.unread = b.offset+int64(n), next.unread[n:]; len(next.unread) == 0 {
		rangeBuffers.Put(next.buffer)
		b.ahead = slices.Delete(b.ahead, 0, 1)
	}
	return n, nil
}

func (b *splitBody) askForRange() {
	w := b.whole
	body := &resumingBody{ctx: b.ctx, store: w.store, key: w.key, version: w.version, offset: b.asked, end: min(b.asked+rangeSize, w.end)}
	r := &fetchedRange{done: make(chan struct{}), buffer: rangeBuffers.Get().(*[rangeSize]byte)}
	r.unread = r.buffer[:body.end-body.offset]
	b.ahead, b.asked = append(b.ahead, r), body.end
	b.fetching.Go(func() {
		defer close(r.done)
		r.err = body.fill(r.unread)
	})
}

// giveUp brings the first answer up to the reader.
func (b *splitBody) giveUp(cause error) {
	b.dropRanges()
	b.gaveUp = true
	if _, err := io.CopyN(io.Discard, b.whole, b.offset-b.whole.offset); err != nil {
		b.err = cause
	}
}

func (b *splitBody) dropRanges() {
	b.cancel()
	b.fetching.Wait()
	for _, r := range b.ahead {
		rangeBuffers.Put(r.buffer)
	}
	b.ahead = nil
}

func (b *splitBody) Close() error {
	b.dropRanges()
	b.err = fs.ErrClosed
	return b.whole.Close()
}
