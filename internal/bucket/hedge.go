package bucket

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/objectstore"
)

const (
	maxHedges = 3
	// usualPatience is how long a request may take before it is sent again, unless a client waits for it.
	usualPatience = time.Second
	// An upload or a range is allowed this much more for each MiB.
	patiencePerMiB = 250 * time.Millisecond
	// largestHedged keeps a slow link from carrying a large object several times at once.
	largestHedged = 8 << 20
)

func transferPatience(least time.Duration, size int64) time.Duration {
	if size > largestHedged {
		return never
	}
	return least + patiencePerMiB*time.Duration(size)>>20
}

// hedge sends request again whenever patience, which doubles, runs out, and returns the first
// outcome. So one request that hangs delays nothing for long. The others are cancelled, and
// whatever they yield goes to discard. The caller must call release once it is done with the result.
func hedge[T any](ctx context.Context, running *sync.WaitGroup, patience time.Duration,
	request func(context.Context) (T, error), discard func(T),
) (result T, release func(), err error) {
	type outcome struct {
		result T
		err    error
		sent   int
	}
	first, decided := make(chan outcome), make(chan struct{})
	defer close(decided)
	timer := time.NewTimer(patience)
	defer timer.Stop()
	for cancels := []func(){}; ; patience *= 2 {
		own, cancel := context.WithCancel(ctx)
		sent := len(cancels)
		cancels = append(cancels, cancel)
		running.Go(func() {
			result, err := request(own)
			select {
			case first <- outcome{result, err, sent}:
			case <-decided:
				if err == nil && discard != nil {
					discard(result)
				}
			}
		})
		if sent == maxHedges {
			timer.Stop()
		} else if sent > 0 {
			timer.Reset(patience)
		}
		select {
		case <-timer.C:
		case o := <-first:
			for i, cancel := range cancels {
				if i != o.sent {
					cancel()
				}
			}
			return o.result, cancels[o.sent], o.err
		}
	}
}

// hedgeWrite is hedge for a request that yields nothing.
func hedgeWrite(ctx context.Context, running *sync.WaitGroup, patience time.Duration, request func(context.Context) error) error {
	_, release, err := hedge(ctx, running, patience, func(ctx context.Context) (struct{}, error) { return struct{}{}, request(ctx) }, nil)
	release()
	return err
}

// hedgedStore hedges all but deletions, for which nothing waits, and paces its writes.
type hedgedStore struct {
	objectstore.Store
	pacer   pacer
	running sync.WaitGroup
}

func (s *hedgedStore) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	return s.write(ctx, key, size, func(ctx context.Context) error { return s.Store.Put(ctx, key, body, size) })
}

func (s *hedgedStore) Create(ctx context.Context, key string, body []byte) error {
	return s.write(ctx, key, int64(len(body)), func(ctx context.Context) error { return s.Store.Create(ctx, key, body) })
}

func (s *hedgedStore) write(ctx context.Context, key string, size int64, request func(context.Context) error) error {
	return s.pacer.write(ctx, []string{key}, func() error {
		return hedgeWrite(ctx, &s.running, transferPatience(usualPatience, size), request)
	})
}

func (s *hedgedStore) Delete(ctx context.Context, keys ...string) error {
	return s.pacer.write(ctx, keys, func() error { return s.Store.Delete(ctx, keys...) })
}

func (s *hedgedStore) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	return s.ListAfter(ctx, folder, "")
}

func (s *hedgedStore) ListAfter(ctx context.Context, folder, key string) ([]objectstore.Object, error) {
	objects, release, err := hedge(ctx, &s.running, usualPatience, func(ctx context.Context) ([]objectstore.Object, error) {
		return objectstore.ListAfter(ctx, s.Store, folder, key)
	}, nil)
	release()
	return objects, err
}

func (s *hedgedStore) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	body, release, err := hedge(ctx, &s.running, usualPatience, func(ctx context.Context) (io.ReadCloser, error) {
		return s.Store.Get(ctx, key)
	}, func(body io.ReadCloser) { body.Close() })
	if err != nil {
		release()
		return nil, err
	}
	return releasingBody{body, release}, nil
}

func (s *hedgedStore) Ranges(object objectstore.Object) objectstore.RangeReader {
	read := objectstore.Ranges(s.Store, object)
	return func(ctx context.Context, offset, length int64) ([]byte, error) {
		p, release, err := hedge(ctx, &s.running, transferPatience(usualPatience, length), func(ctx context.Context) ([]byte, error) {
			return read(ctx, offset, length)
		}, nil)
		release()
		return p, err
	}
}

type releasingBody struct {
	io.ReadCloser
	release func()
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
