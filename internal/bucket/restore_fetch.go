package bucket

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/objectstore"
)

// To fetch objects one at a time would cost a round trip each.
const (
	prefetchCount = 32
	// prefetchSize is how much of an object is read before its turn. The store fetches ahead of that in a large one.
	prefetchSize = 4 << 20
	maxHeld      = prefetchSize + objectstore.MaxReadAhead

	// The window bounds the bytes that are fetched and not consumed. It grows with
	// those that are, since a reader of the log may want only a few records.
	firstWindow = 16 << 20
	maxWindow   = 48 << 20
)

// download reads objects in order, and verifies each once it has been consumed.
type download struct {
	route   []objectInfo
	consume func(o objectInfo, contents io.Reader) error
	// verified may be nil. It may end the download early, with an error of its own. A part has no label.
	verified func(objectInfo, label) error
	progress func(fetched, total int64) // May be nil.
	decoding
	// verifiesFirst holds each object in memory until it has been verified, for a consumer that can take nothing back.
	verifiesFirst bool
}

func (v *timelineView) fetch(ctx context.Context, d download) error {
	ctx, cancel := context.WithCancel(ctx)
	w := &window{ctx: ctx, store: v.bucket.store, index: v.index, waiting: d.route, total: totalSize(d.route), progress: d.progress}
	defer w.close()
	defer cancel()
	for _, o := range d.route {
		if err := w.next(); err != nil {
			return tagUnusable(o, err)
		}
		l, err := d.read(w, v.timeline.Identity, o)
		if err != nil {
			return tagUnusable(o, err)
		}
		if w.finish(); d.verified != nil {
			if err := d.verified(o, l); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *download) read(body io.Reader, id Identity, o objectInfo) (l label, err error) {
	consume := func(r io.Reader) error { return d.consume(o, r) }
	if o.part != nil {
		return l, o.part.unpack(body, consume)
	}
	if d.verifiesFirst {
		if body, err = holdVerified(body, id, o); err != nil {
			return l, err
		}
	}
	return unpack(body, id, o, d.decoding, consume)
}

func holdVerified(body io.Reader, id Identity, o objectInfo) (io.Reader, error) {
	held := bytes.NewBuffer(make([]byte, 0, o.size))
	_, err := unpack(io.TeeReader(body, held), id, o, decoding{}, func(io.Reader) error { return nil })
	return held, err
}

// window reads the first of its open objects, and opens more as that makes room.
type window struct {
	ctx      context.Context
	store    objectstore.Store
	index    *indexReader
	progress func(fetched, total int64)

	open     []*prefetched
	admitted int // How many of those have room.
	waiting  []objectInfo
	fetching sync.WaitGroup
	// These count from the start of the route.
	consumed, opened, total int64
}

// prefetched belongs to the reader once done is closed.
type prefetched struct {
	objectInfo
	start   int64         // In the route.
	hasRoom chan struct{} // Closed once the window has room for its bytes.
	done    chan struct{}
	err     error
	head    bytes.Buffer
	rest    io.ReadCloser // Nil if head is all.
}

// fill opens objects a window earlier than it reads them. That takes no memory, and saves a round trip.
func (w *window) fill() {
	size := min(firstWindow+w.consumed, maxWindow)
	for len(w.waiting) > 0 && len(w.open) < prefetchCount && w.opened < w.consumed+2*size {
		p := &prefetched{objectInfo: w.waiting[0], start: w.opened, hasRoom: make(chan struct{}), done: make(chan struct{})}
		w.open, w.waiting, w.opened = append(w.open, p), w.waiting[1:], w.opened+p.size
		w.fetching.Go(func() {
			defer close(p.done)
			if p.part != nil {
				p.err = p.fetchPart(w.ctx, w.index)
			} else {
				p.err = p.fetch(w.ctx, w.store)
			}
		})
	}
	for ; w.admitted < len(w.open); w.admitted++ {
		p := w.open[w.admitted]
		if w.admitted > 0 && p.start+min(p.size, maxHeld) > w.consumed+size {
			return
		}
		close(p.hasRoom)
	}
}

func (p *prefetched) fetch(ctx context.Context, store objectstore.Store) error {
	body, err := store.Get(ctx, p.key)
	if err != nil {
		return err
	}
	select {
	case <-p.hasRoom:
	case <-ctx.Done():
		body.Close()
		return ctx.Err()
	}
	p.head.Grow(int(min(p.size, prefetchSize)) + bytes.MinRead)
	n, err := p.head.ReadFrom(io.LimitReader(body, prefetchSize))
	if n == prefetchSize {
		p.rest = body
	} else {
		body.Close()
	}
	return err
}

func (p *prefetched) fetchPart(ctx context.Context, index *indexReader) error {
	select {
	case <-p.hasRoom:
	case <-ctx.Done():
		return ctx.Err()
	}
	stored, err := p.part.fetch(ctx, index)
	p.head = *bytes.NewBuffer(stored)
	return err
}

// next waits until the next object can be read.
func (w *window) next() error {
	w.fill()
	<-w.open[0].done
	return w.open[0].err
}

func (w *window) Read(b []byte) (n int, err error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if p := w.open[0]; p.head.Len() > 0 || p.rest == nil {
		n, err = p.head.Read(b)
	} else {
		n, err = p.rest.Read(b)
	}
	w.consumed += int64(n)
	if w.fill(); w.progress != nil && n > 0 {
		w.progress(w.consumed, w.total)
	}
	return n, err
}

// finish drops the first object. One that was encrypted gave fewer bytes than were listed.
func (w *window) finish() {
	p := w.open[0]
	if p.rest != nil {
		p.rest.Close()
	}
	w.open, w.admitted, w.consumed = slices.Delete(w.open, 0, 1), w.admitted-1, p.start+p.size
}

// close must follow the end of the context.
func (w *window) close() {
	for w.fetching.Wait(); len(w.open) > 0; {
		w.finish()
	}
}
