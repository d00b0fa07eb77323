package bucket_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/objectstore"
)

var errOutage = errors.New("injected outage")

// memoryStore counts its calls. With dice, its writes are slow, fail and lose
// their replies, and its listings come in pages with time between them.
type memoryStore struct {
	mu      sync.Mutex
	objects map[string][]byte
	calls   []string // Each as "verb key".
	dice    *rand.Rand
	putTime time.Duration
	// refusesPuts is the start of the keys that cannot be put, unless it is empty.
	refusesPuts string
	// archived holds when each object that is in cold storage was stored.
	archived map[string]time.Time
}

func (s *memoryStore) String() string { return "memory" }

func (s *memoryStore) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// lag reports whether the call goes on.
func (s *memoryStore) lag(ctx context.Context) bool {
	var pause time.Duration
	var fails bool
	s.locked(func() {
		if s.dice != nil {
			pause, fails = time.Duration(s.dice.Int64N(int64(time.Minute))), s.dice.IntN(40) == 0
		}
	})
	time.Sleep(pause)
	return !fails && ctx.Err() == nil
}

func (s *memoryStore) write(ctx context.Context, call string, do func()) error {
	if !s.lag(ctx) {
		return errOutage
	}
	s.locked(func() {
		s.calls = append(s.calls, call)
		do()
	})
	if !s.lag(ctx) {
		return errOutage
	}
	return nil
}

func (s *memoryStore) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	data, err := io.ReadAll(io.NewSectionReader(body, 0, size))
	s.locked(func() {
		if s.refusesPuts != "" && strings.HasPrefix(key, s.refusesPuts) {
			err = errOutage
		}
	})
	if time.Sleep(s.putTime); err != nil {
		return err
	}
	return s.write(ctx, "put "+key, func() {
		s.objects[key] = data
		delete(s.archived, key)
	})
}

func (s *memoryStore) Create(ctx context.Context, key string, body []byte) (exists error) {
	err := s.write(ctx, "create "+key, func() {
		if s.objects[key] != nil {
			exists = objectstore.ErrExists
		} else {
			s.objects[key] = body
		}
	})
	return errors.Join(err, exists)
}

// Delete goes backwards, in two steps, since a store promises no order.
func (s *memoryStore) Delete(ctx context.Context, keys ...string) error {
	for _, half := range [][]string{keys[len(keys)/2:], keys[:len(keys)/2]} {
		err := s.write(ctx, "delete", func() {
			maps.DeleteFunc(s.objects, func(key string, _ []byte) bool { return slices.Contains(half, key) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *memoryStore) Get(_ context.Context, key string) (io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, "get "+key)
	if _, isArchived := s.archived[key]; isArchived {
		return nil, objectstore.ErrArchived
	}
	if data, ok := s.objects[key]; ok {
		return io.NopCloser(bytes.NewReader(data)), nil
	}
	return nil, objectstore.ErrNotFound
}

func (s *memoryStore) List(ctx context.Context, folder string) (objects []objectstore.Object, err error) {
	const pageSize = 25
	s.locked(func() { s.calls = append(s.calls, "list "+folder) })
	for last, full := "", true; full; s.lag(ctx) {
		s.locked(func() {
			page := slices.DeleteFunc(s.keysLocked(folder), func(key string) bool { return key <= last })
			full = len(page) > pageSize
			for _, key := range page[:min(len(page), pageSize)] {
				objects, last = append(objects, objectstore.Object{Key: key, Size: int64(len(s.objects[key])), Modified: s.archived[key]}), key
			}
		})
	}
	return objects, ctx.Err()
}

func (s *memoryStore) keysLocked(folder string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.objects)), func(key string) bool { return !strings.HasPrefix(key, folder) })
}

func (s *memoryStore) keys(folder string) (keys []string) {
	s.locked(func() { keys = s.keysLocked(folder) })
	return keys
}

// takeCalls returns those that start with prefix, and forgets them all.
func (s *memoryStore) takeCalls(prefix string) (calls []string) {
	s.locked(func() { calls, s.calls = s.calls, nil })
	return slices.DeleteFunc(calls, func(call string) bool { return !strings.HasPrefix(call, prefix) })
}

func (s *memoryStore) remove(keys ...string) {
	s.locked(func() {
		for _, key := range keys {
			delete(s.objects, key)
		}
	})
}

// flip spoils the byte at an offset from the start or, if negative, the end.
func (s *memoryStore) flip(key string, at int) {
	s.locked(func() {
		data := slices.Clone(s.objects[key])
		data[(at+len(data))%len(data)] ^= 1
		s.objects[key] = data
	})
}
