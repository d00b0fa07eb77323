package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/paddock-zk/paddock/objectstore"
)

const (
	// MinPartSize is also the largest object that goes in one request.
	MinPartSize = 8 << 20
	maxParts    = 10_000 // S3's limit, which is the lowest.
	partWorkers = 8
)

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	err := s.put(ctx, key, body, size)
	if errors.Is(err, objectstore.ErrArchived) { // Azure replaces no archived blob.
		if err := s.Delete(ctx, key); err != nil {
			return err
		}
		err = s.put(ctx, key, body, size)
	}
	return s.failed("put", key, err)
}

// Create implements [objectstore.Store].
func (s *Store) Create(ctx context.Context, key string, body []byte) error {
	if err := objectstore.CheckKey(key); err != nil {
		return s.failed("create", key, err)
	}
	return s.failed("create", key, s.putWhole(ctx, key, body, true))
}

func (s *Store) put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	if err := objectstore.CheckKey(key); err != nil {
		return err
	}
	if size < 0 {
		return fmt.Errorf("%w: size %d is negative", fs.ErrInvalid, size)
	}
	if size > MinPartSize {
		return s.explain(ctx, s.api.PutLarge(ctx, s.at.Prefix+key, Large{body, size}))
	}
	data, err := readPart(body, 0, size)
	if err != nil {
		return err
	}
	return s.putWhole(ctx, key, data, false)
}

func (s *Store) putWhole(ctx context.Context, key string, data []byte, ifAbsent bool) error {
	return s.call(ctx, func(ctx context.Context) error { return s.api.PutObject(ctx, s.at.Prefix+key, data, ifAbsent) })
}

// Large is a body that takes several requests.
type Large struct {
	body io.ReaderAt
	size int64
}

// Parts returns how many parts the body has.
func (l Large) Parts() int { return int(divideUp(l.size, l.partSize())) }

func (l Large) partSize() int64 { return max(MinPartSize, divideUp(l.size, maxParts)) }

// SendParts calls send for the parts, counted from 0, several at a time and each under a watchdog.
func (l Large) SendParts(ctx context.Context, send func(ctx context.Context, i int, data []byte) error) error {
	return forEach(ctx, l.Parts(), partWorkers, func(ctx context.Context, i int) error {
		offset := int64(i) * l.partSize()
		data, err := readPart(l.body, offset, min(l.partSize(), l.size-offset))
		if err != nil {
			return err
		}
		return Watch(ctx, func(ctx context.Context) error { return send(ctx, i, data) })
	})
}

// Reader returns the body from its start, for a store that takes the parts in turn.
// It ends in [io.EOF] only if the body is whole.
func (l Large) Reader() io.Reader { return &largeReader{Large: l} }

type largeReader struct {
	Large
	offset int64
}

func (r *largeReader) Read(p []byte) (int, error) {
	if r.offset == r.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), r.size-r.offset)]
	if err := readAt(r.body, p, r.offset); err != nil {
		return 0, err
	}
	r.offset += int64(len(p))
	return len(p), nil
}

// readPart copies into memory, so that a retry sends the same bytes and the
// caller's file is not read after Put returns.
func readPart(body io.ReaderAt, offset, size int64) ([]byte, error) {
	data := make([]byte, size)
	return data, readAt(body, data, offset)
}

func readAt(body io.ReaderAt, data []byte, offset int64) error {
	if _, err := io.ReadFull(io.NewSectionReader(body, offset, int64(len(data))), data); errors.Is(err, io.EOF) {
		return &bodyError{io.ErrUnexpectedEOF}
	} else if err != nil {
		return &bodyError{err}
	}
	return nil
}

// bodyError is a failure of the caller's body, for which the store is not to blame.
type bodyError struct{ cause error }

func (e *bodyError) Error() string { return "read the body: " + e.cause.Error() }
func (e *bodyError) Unwrap() error { return e.cause }

func divideUp(a, b int64) int64 { return (a + b - 1) / b }
