package remote

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/objectstore"
)

const (
	// resumptions is how often a download is opened again without a byte between. The pauses add up to 3 s.
	resumptions     = 5
	resumptionPause = 100 * time.Millisecond
)

// Download is the answer to a GET.
type Download struct {
	Body io.ReadCloser
	// Length is that of Body. Version, such as an ETag, tells the contents of one key apart.
	// Without both, a download that breaks off is not resumed, and none is split.
	Length  int64
	Version string
}

// Get implements [objectstore.Store]. A download that breaks off resumes where it was, and a large one is split.
func (s *Store) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	if err := objectstore.CheckKey(key); err != nil {
		return nil, s.failed("get", key, err)
	}
	body := &resumingBody{ctx: ctx, store: s, key: key}
	if err := body.open(Range{}); err != nil {
		return nil, s.failed("get", key, err)
	}
	body.end, body.version = body.answer.Length, body.answer.Version
	if body.version != "" && body.end > largestUnsplit {
		return split(body), nil
	}
	return body, nil
}

// resumingBody is an object's body, or a range of it. It is watched only during a Read, since a slow reader is no stall.
type resumingBody struct {
	ctx          context.Context
	store        *Store
	key, version string
	offset, end  int64
	fruitless    int // Resumptions since the last byte.
	err          error

	// These belong to the last request.
	answer  Download
	watched context.Context
	dog     *watchdog
}

func (b *resumingBody) open(r Range) error {
	watched, dog := watch(b.ctx)
	answer, err := b.store.api.GetObject(watched, b.store.at.Prefix+b.key, r)
	if err != nil {
		defer dog.release()
		return b.store.explain(watched, err)
	}
	dog.pause()
	b.answer, b.watched, b.dog = answer, watched, dog
	return nil
}

func (b *resumingBody) Read(p []byte) (n int, err error) {
	for b.err == nil {
		b.dog.feed()
		n, err = b.answer.Body.Read(p)
		b.dog.pause()
		if b.offset += int64(n); n > 0 {
			b.fruitless = 0
		}
		if err == nil || errors.Is(err, io.EOF) {
			return n, err
		}
		if err := b.resume(b.store.explain(b.watched, err)); err != nil {
			b.err = b.store.failed("get", b.key, err)
		} else if n > 0 {
			return n, nil
		}
	}
	return n, b.err
}

// resume fails, with cause, for an object that has been replaced or deleted meanwhile, and for a store that ignores a range.
func (b *resumingBody) resume(cause error) error {
	for b.version != "" && b.offset < b.end && b.fruitless < resumptions {
		_ = b.Close() // It has failed already.
		if base.Sleep(b.ctx, resumptionPause<<b.fruitless) != nil {
			break
		}
		b.fruitless++
		switch err := b.openRest(); {
		case err == nil:
			return nil
		case isLasting(err):
			return fmt.Errorf("%w, and cannot resume: %w", cause, err)
		case errors.Is(err, errStalled):
			return cause
		}
	}
	return cause
}

func (b *resumingBody) openRest() error {
	rest := Range{b.offset, b.end - b.offset}
	err := b.open(rest)
	if err == nil && (b.answer.Version != b.version || b.answer.Length != rest.Length) {
		return errOtherBytes
	}
	return err
}

func isLasting(err error) bool {
	return errors.Is(err, objectstore.ErrNotFound) || errors.Is(err, errOtherBytes)
}

// fill reads all of a body that is yet to be opened, and closes it.
func (b *resumingBody) fill(p []byte) error {
	defer b.Close()
	err := b.openRest()
	if err != nil && !isLasting(err) {
		err = b.resume(err)
	}
	if err != nil {
		return b.store.failed("get", b.key, err)
	}
	_, err = io.ReadFull(b, p)
	return err
}

func (b *resumingBody) Close() error {
	if b.dog == nil { // No request has been answered.
		return nil
	}
	defer b.dog.release()
	return b.answer.Body.Close()
}
