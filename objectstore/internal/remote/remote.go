// Package remote is an [objectstore.Store] behind HTTP. It holds what all such
// stores have in common, so that their drivers, which only adapt an SDK, behave alike.
package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/objectstore"
)

// Attempts is how often an SDK tries a request that meets a transient fault.
const Attempts = 3

const (
	deleteWorkers = 16
	// namedFailures is how many keys the error of a Delete names.
	namedFailures = 10
)

// API is one bucket as an SDK reaches it, through [Transport]. Keys are whole,
// prefix included, and have been checked.
type API interface {
	PutObject(ctx context.Context, key string, data []byte, ifAbsent bool) error
	// PutLarge is the one method that runs under no watchdog: it must [Watch] its requests.
	PutLarge(ctx context.Context, key string, body Large) error
	GetObject(ctx context.Context, key string, part Range) (Download, error)
	// ListObjects returns all pages, in any order. It may leave out the keys up to after.
	ListObjects(ctx context.Context, prefix, after string) ([]objectstore.Object, error)
	DeleteObject(ctx context.Context, key string) error

	// Explain turns the error of another method into a cause and a remedy, with the
	// errors of package objectstore. It returns one that it does not know as it is.
	Explain(err error) error
}

// Store is the part of a bucket under a prefix.
type Store struct {
	api API
	at  Location
}

// New returns the store that api reaches.
func New(api API, at Location) *Store { return &Store{api, at} }

// String returns the store as a URL.
func (s *Store) String() string {
	return strings.TrimSuffix(s.at.Scheme+"://"+s.at.Bucket+"/"+s.at.Prefix, "/")
}

// List implements [objectstore.Store].
func (s *Store) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	return s.ListAfter(ctx, folder, "")
}

// ListAfter serves [objectstore.ListAfter].
func (s *Store) ListAfter(ctx context.Context, folder, key string) ([]objectstore.Object, error) {
	var after string
	if strings.HasPrefix(key, folder) && key != folder { // MinIO refuses to start elsewhere.
		after = s.at.Prefix + key
	}
	if err := objectstore.CheckFolder(folder); err != nil {
		return nil, s.failed("list", folder, err)
	}
	var listed []objectstore.Object
	err := s.call(ctx, func(ctx context.Context) (err error) {
		listed, err = s.api.ListObjects(ctx, s.at.Prefix+folder, after)
		return err
	})
	if err != nil {
		return nil, s.failed("list", folder, err)
	}
	objects := listed[:0]
	for _, object := range listed {
		object.Key = strings.TrimPrefix(object.Key, s.at.Prefix)
		if objectstore.CheckKey(object.Key) == nil { // Web consoles make markers such as "folder/".
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b objectstore.Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, nil
}

// Delete implements [objectstore.Store]. It sends a request for each key, since
// stores disagree on the checksum of a batch and some have no batches. It goes
// on past a key that is forbidden, and stops at any other failure.
func (s *Store) Delete(ctx context.Context, names ...string) error {
	if err := objectstore.CheckKey(names...); err != nil {
		return s.failed("delete", "", err)
	}
	var (
		mu        sync.Mutex
		forbidden []error
	)
	err := forEach(ctx, len(names), deleteWorkers, func(ctx context.Context, i int) error {
		err := s.call(ctx, func(ctx context.Context) error { return s.api.DeleteObject(ctx, s.at.Prefix+names[i]) })
		if err == nil || errors.Is(err, objectstore.ErrNotFound) {
			return nil
		}
		err = s.failed("delete", names[i], err)
		if refusal, ok := errors.AsType[*Refusal](err); !ok || !refusal.OneKey {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		forbidden = append(forbidden, err)
		return nil
	})
	if more := len(forbidden) - namedFailures; more > 0 {
		forbidden = append(forbidden[:namedFailures], fmt.Errorf("%d more keys were denied", more))
	}
	return errors.Join(append(forbidden, err)...)
}

// call runs a request under a watchdog and explains its failure.
func (s *Store) call(ctx context.Context, request func(context.Context) error) error {
	return s.explain(ctx, Watch(ctx, request))
}

// forEach does count jobs, workers at a time, and starts none after one fails.
func forEach(ctx context.Context, count, workers int, job func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for i := range count {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return job(ctx, i)
		})
	}
	return group.Wait()
}
