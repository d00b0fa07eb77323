package shipping

import (
	"context"
	"errors"
	"io"

	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/objectstore"
)

// CountCalls returns a store that counts its calls and their failures, or nil for nil.
func CountCalls(store objectstore.Store, registry *metrics.Registry) objectstore.Store {
	if store == nil {
		return nil
	}
	count := func(verb string) callCounters {
		return callCounters{registry.BucketRequests.For(verb), registry.BucketErrors.For(verb)}
	}
	return countedStore{store, count("put"), count("get"), count("list"), count("delete")}
}

type callCounters struct{ made, failed *metrics.Counter }

func (c callCounters) count(ctx context.Context, err error) error {
	c.made.Add(1)
	c.countFailure(ctx, err)
	return err
}

// countFailure passes over the answers of a healthy bucket, and calls that the server gave up.
func (c callCounters) countFailure(ctx context.Context, err error) {
	isAnswer := err == nil || errors.Is(err, objectstore.ErrNotFound) || errors.Is(err, objectstore.ErrExists) ||
		errors.Is(err, errors.ErrUnsupported)
	if !isAnswer && !errors.Is(ctx.Err(), context.Canceled) {
		c.failed.Add(1)
	}
}

type countedStore struct {
	objectstore.Store
	puts, gets, lists, deletes callCounters
}

func (s countedStore) Advice() []string { return objectstore.AdviceOf(s.Store) }

func (s countedStore) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	return s.puts.count(ctx, s.Store.Put(ctx, key, body, size))
}

func (s countedStore) Create(ctx context.Context, key string, body []byte) error {
	return s.puts.count(ctx, s.Store.Create(ctx, key, body))
}

func (s countedStore) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	body, err := s.Store.Get(ctx, key)
	if s.gets.count(ctx, err) != nil {
		return nil, err
	}
	return &countedBody{ReadCloser: body, fail: func(err error) { s.gets.countFailure(ctx, err) }}, nil
}

func (s countedStore) Ranges(object objectstore.Object) objectstore.RangeReader {
	read := objectstore.Ranges(s.Store, object)
	return func(ctx context.Context, offset, length int64) ([]byte, error) {
		p, err := read(ctx, offset, length)
		return p, s.gets.count(ctx, err)
	}
}

func (s countedStore) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	objects, err := s.Store.List(ctx, folder)
	return objects, s.lists.count(ctx, err)
}

func (s countedStore) ListAfter(ctx context.Context, folder, key string) ([]objectstore.Object, error) {
	objects, err := objectstore.ListAfter(ctx, s.Store, folder, key)
	return objects, s.lists.count(ctx, err)
}

func (s countedStore) Delete(ctx context.Context, keys ...string) error {
	return s.deletes.count(ctx, s.Store.Delete(ctx, keys...))
}

// countedBody counts a download that breaks off.
type countedBody struct {
	io.ReadCloser
	fail   func(error)
	failed bool
}

func (b *countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil && err != io.EOF && !b.failed {
		b.failed = true
		b.fail(err)
	}
	return n, err
}
