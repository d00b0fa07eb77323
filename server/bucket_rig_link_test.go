package server_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/dirstore"
)

// bucketCall is one call of a store. Do carries it out.
type bucketCall struct {
	context.Context
	verb, key string
	do        func() error
}

// bucketFault stands between a server and its bucket.
type bucketFault func(bucketCall) error

var errBucketDown = errors.New("injected outage")

func bucketDown(bucketCall) error { return errBucketDown }

// onBucketCall confines a fault to one verb and the keys that contain part.
func onBucketCall(verb, part string, fault bucketFault) bucketFault {
	return func(c bucketCall) error {
		if c.verb == verb && strings.Contains(c.key, part) {
			return fault(c)
		}
		return c.do()
	}
}

// bucketLink is one server's way to a bucket.
type bucketLink struct {
	objectstore.Store
	t *testing.T
	// showsProbes makes the writes of the background probe count, and meet faults.
	showsProbes bool
	inFlight    sync.RWMutex
	// hidesAddresses takes the server's out of its claims.
	hidesAddresses atomic.Bool

	mu    sync.Mutex
	fault bucketFault
	decoy objectstore.Store // If it is set, calls go there.
	calls []string          // Each as "verb key", once it has returned.
}

func (l *bucketLink) inject(fault bucketFault) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault, l.decoy = fault, nil
}

// divert sends every later call to a copy of the bucket. The server notices nothing, and the bucket sees it crash.
func (l *bucketLink) divert() {
	l.t.Helper()
	l.inFlight.Lock()
	defer l.inFlight.Unlock()
	decoy := newTestBucket(l.t)
	objects, err := l.Store.List(l.t.Context(), "")
	decoy.check(err)
	for _, object := range objects {
		if body, err := l.Store.Get(l.t.Context(), object.Key); err == nil { // Another member may have deleted it.
			text, err := io.ReadAll(body)
			decoy.check(errors.Join(err, body.Close()))
			decoy.write(object.Key, string(text))
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.fault, l.decoy = nil, dirstore.Open(decoy.dir)
}

// cutOff begins an outage, and returns once no earlier call can land.
func (l *bucketLink) cutOff() {
	l.inFlight.Lock()
	defer l.inFlight.Unlock()
	l.inject(bucketDown)
}

// untilMended is a fault that holds each call for as long as it is in force.
func (l *bucketLink) untilMended(c bucketCall) error {
	for c.Err() == nil {
		l.mu.Lock()
		isMended := l.fault == nil
		l.mu.Unlock()
		if isMended {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return c.do()
}

// called returns the finished calls that start with prefix.
func (l *bucketLink) called(prefix string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.calls), func(call string) bool { return !strings.HasPrefix(call, prefix) })
}

// awaitCall waits until there has been a call that starts with prefix.
func (l *bucketLink) awaitCall(prefix string) {
	l.t.Helper()
	l.awaitTotal(prefix, 1)
}

// awaitCalls waits for n more calls that start with prefix.
func (l *bucketLink) awaitCalls(prefix string, n int) {
	l.t.Helper()
	l.awaitTotal(prefix, len(l.called(prefix))+n)
}

func (l *bucketLink) awaitTotal(prefix string, want int) {
	l.t.Helper()
	testkit.Await(l.t, prefix, func() error {
		if got := len(l.called(prefix)); got < want {
			return fmt.Errorf("%d calls of %d", got, want)
		}
		return nil
	})
}

func (l *bucketLink) call(ctx context.Context, verb, key string, do func(objectstore.Store) error) error {
	if strings.HasPrefix(key, "probes/access") && !l.showsProbes {
		return do(l.Store)
	}
	l.inFlight.RLock()
	l.mu.Lock()
	fault, store := l.fault, l.Store
	if l.decoy != nil {
		store = l.decoy
	}
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.calls = append(l.calls, verb+" "+key)
	}()
	if fault == nil || l.t.Context().Err() != nil { // Faults end with the test, so that its servers drain.
		defer l.inFlight.RUnlock()
		return do(store)
	}
	l.inFlight.RUnlock() // A fault may hold the call for ever.
	return fault(bucketCall{ctx, verb, key, func() error { return do(store) }})
}

func (l *bucketLink) censor(key string, body []byte) []byte {
	if !l.hidesAddresses.Load() || !strings.HasPrefix(key, "owners/") {
		return body
	}
	return addressesInClaim.ReplaceAll(body, []byte(`"addresses":[]`))
}

func (l *bucketLink) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	// A copy, since a request that is on its way does not end with its caller.
	text, err := io.ReadAll(io.NewSectionReader(body, 0, size))
	if err != nil {
		return err
	}
	text = l.censor(key, text)
	return l.call(ctx, "put", key, func(s objectstore.Store) error {
		return s.Put(context.WithoutCancel(ctx), key, bytes.NewReader(text), int64(len(text)))
	})
}

// Create is a "notice" if it gives one.
func (l *bucketLink) Create(ctx context.Context, key string, body []byte) error {
	verb := "create"
	if len(body) == 0 && strings.HasPrefix(key, "owners/") {
		verb = "notice"
	}
	return l.call(ctx, verb, key, func(s objectstore.Store) error { return s.Create(ctx, key, l.censor(key, body)) })
}

func (l *bucketLink) Delete(ctx context.Context, keys ...string) error {
	return l.call(ctx, "delete", strings.Join(keys, " "), func(s objectstore.Store) error { return s.Delete(ctx, keys...) })
}

func (l *bucketLink) Get(ctx context.Context, key string) (body io.ReadCloser, err error) {
	err = l.call(ctx, "get", key, func(s objectstore.Store) (err error) {
		body, err = s.Get(ctx, key)
		return err
	})
	return body, err
}

func (l *bucketLink) List(ctx context.Context, folder string) (objects []objectstore.Object, err error) {
	err = l.call(ctx, "list", folder, func(s objectstore.Store) (err error) {
		objects, err = s.List(ctx, folder)
		return err
	})
	return objects, err
}
