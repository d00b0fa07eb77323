package agestore

import (
	"bytes"
	"context"
	"io"
	"sync"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/objectstore"
)

const (
	storedChunkSize = chunkSize + tagSize
	// headSize has room for the header of some ten post-quantum keys. A longer one costs more requests.
	headSize = 16 << 10
)

// Ranges serves [objectstore.Ranges]. The first read costs two more requests, for the
// object's header and for its last chunk, which age checks before it gives out any other.
func (s *Store) Ranges(object objectstore.Object) objectstore.RangeReader {
	r := &rangeReader{store: s, object: object, stored: objectstore.Ranges(s.inner, object)}
	return r.read
}

type rangeReader struct {
	store  *Store
	object objectstore.Object
	stored objectstore.RangeReader

	mu         sync.Mutex // Held while the rest is set, which happens once.
	isOpen     bool
	head, tail extent
	fileKey    age.Identity // Nil for an object that was stored in the clear.
}

// extent is some of an object's bytes as they are stored.
type extent struct {
	offset int64
	bytes  []byte
}

func (e extent) holds(offset, end int64) bool {
	return e.offset <= offset && end <= e.offset+int64(len(e.bytes))
}

func (r *rangeReader) read(ctx context.Context, offset, length int64) ([]byte, error) {
	if err := r.open(ctx); err != nil {
		return nil, err
	}
	if r.fileKey == nil {
		return r.stored(ctx, offset, length)
	}
	source := r.newSource(ctx)
	plain, size, err := age.DecryptReaderAt(source, r.object.Size, r.fileKey)
	if err != nil || offset >= size {
		return nil, source.classify(err)
	}
	p := make([]byte, min(length, size-offset))
	source.readAhead = ((offset%chunkSize+int64(len(p)))/chunkSize + 1) * storedChunkSize
	if n, err := plain.ReadAt(p, offset); n < len(p) {
		return nil, source.classify(err)
	}
	return p, nil
}

func (r *rangeReader) open(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.isOpen {
		return nil
	}
	var ends errgroup.Group
	r.tail.offset = max(r.object.Size-storedChunkSize, 0)
	ends.Go(func() (err error) {
		r.tail.bytes, err = r.stored(ctx, r.tail.offset, storedChunkSize)
		return err
	})
	if r.tail.offset > 0 {
		ends.Go(func() (err error) {
			r.head.bytes, err = r.stored(ctx, 0, headSize)
			return err
		})
	}
	if err := ends.Wait(); err != nil {
		return err
	}
	if r.tail.offset == 0 {
		r.head = r.tail
	}
	if bytes.HasPrefix(r.head.bytes, []byte(ageMagic)) {
		source := r.newSource(ctx)
		key, err := r.unwrap(io.NewSectionReader(source, 0, r.object.Size))
		if err != nil {
			return source.classify(err)
		}
		r.fileKey = age.NewInjectedFileKeyIdentity(key)
	}
	r.isOpen = true
	return nil
}

func (r *rangeReader) unwrap(stored io.Reader) (fileKey []byte, err error) {
	ring, err := readKeys(r.store.config.KeyFile, r.store.config.OldKeyFile)
	if err != nil {
		return nil, err
	}
	header, err := age.ExtractHeader(stored)
	if err != nil {
		return nil, err
	}
	return age.DecryptHeader(header, ring)
}

// source is the ciphertext for one read. Age asks for a chunk at a time, so it fetches all that the read needs at once.
type source struct {
	*rangeReader
	ctx       context.Context
	readAhead int64
	fetched   extent
	err       error // Of a request.
}

func (r *rangeReader) newSource(ctx context.Context) *source {
	return &source{rangeReader: r, ctx: ctx, readAhead: headSize}
}

func (s *source) ReadAt(p []byte, offset int64) (int, error) {
	for _, e := range []extent{s.head, s.tail, s.fetched} {
		if e.holds(offset, offset+int64(len(p))) {
			return copy(p, e.bytes[offset-e.offset:]), nil
		}
	}
	s.fetched.offset = offset
	if s.fetched.bytes, s.err = s.stored(s.ctx, offset, max(s.readAhead, int64(len(p)))); s.err != nil {
		return 0, s.err
	}
	return bytes.NewReader(s.fetched.bytes).ReadAt(p, 0)
}

func (s *source) classify(err error) error {
	if err == nil || s.err != nil {
		return s.err
	}
	return explainFailure(s.store.String()+"/"+s.object.Key, err)
}
