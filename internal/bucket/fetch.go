package bucket

import (
	"bytes"
	"context"
	"io"
	"sync"
)

// A quiet server leaves many small segments, and fetching them one at a time
// would cost a round trip each.
const (
	prefetchCount = 16
	prefetchSize  = 1 << 20
)

// download reads pieces in order, and verifies each once it has been consumed.
type download struct {
	route   []piece
	consume func(p piece, contents io.Reader) error
	// verified may be nil. It may end the download early, with an error of its own.
	verified func(label) error
	progress func(fetched, total int64) // May be nil.
}

func (s *survey) fetch(ctx context.Context, d download) error {
	var fetching sync.WaitGroup
	defer fetching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opens := make([]func() (io.ReadCloser, error), len(d.route))
	meter := &meter{total: totalSize(d.route), report: d.progress}

	for i, p := range d.route {
		for ahead := i; ahead < min(i+prefetchCount, len(d.route)); ahead++ {
			if opens[ahead] == nil {
				opens[ahead] = s.archive.prefetch(ctx, &fetching, d.route[ahead])
			}
		}
		body, err := opens[i]()
		opens[i] = nil
		if err != nil {
			return blamePiece(p, err)
		}
		l, err := unpack(io.TeeReader(body, meter), s.timeline.Identity, p, func(r io.Reader) error { return d.consume(p, r) })
		body.Close()
		if err != nil {
			return blamePiece(p, err)
		}
		if d.verified != nil {
			if err := d.verified(l); err != nil {
				return err
			}
		}
	}
	return nil
}

// prefetch starts to download a small piece, and returns a function that opens it.
func (a *Bucket) prefetch(ctx context.Context, fetching *sync.WaitGroup, p piece) func() (io.ReadCloser, error) {
	if p.size > prefetchSize {
		return func() (io.ReadCloser, error) { return a.store.Get(ctx, p.key) }
	}
	fetch := sync.OnceValues(func() (io.ReadCloser, error) {
		body, err := a.store.Get(ctx, p.key)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		all, err := io.ReadAll(io.LimitReader(body, prefetchSize+1))
		return io.NopCloser(bytes.NewReader(all)), err
	})
	fetching.Go(func() { _, _ = fetch() }) // The result is kept for the second call.
	return fetch
}

type meter struct {
	fetched, total int64
	report         func(fetched, total int64)
}

func (m *meter) Write(b []byte) (int, error) {
	m.fetched += int64(len(b))
	if m.report != nil {
		m.report(m.fetched, m.total)
	}
	return len(b), nil
}
