package bucket

import (
	"context"
	"slices"
	"sync"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/objectstore"
)

// Invariant: an index only ever spares a reader some bytes. Whatever goes wrong with one, the
// reader takes the segments whole, and only those can end it with an error.

const (
	// indexStart is read at once, and holds nearly every directory.
	indexStart = 64 << 10
	// rangeReaders is how many objects a reader keeps open. An encrypted one holds up to 80 KiB, and costs two requests to open.
	rangeReaders = 256
)

// openIndex is an index whose directory has been read.
type openIndex struct {
	objectInfo
	*indexDirectory
	pagesOffset int64
	bySegment   map[string]indexEntry // By key.
}

// indexEntry is a segment in an index.
type indexEntry struct {
	indexedSegment
	firstBlock int
}

// entry reports false unless the index was made from that very segment.
func (x *openIndex) entry(segment objectInfo) (indexEntry, bool) {
	e, ok := x.bySegment[segment.key]
	return e, ok && e.size == segment.size && e.blocks[0].first.Zxid > segment.after && e.blocks[len(e.blocks)-1].last.Zxid == segment.last
}

func newOpenIndex(o objectInfo, id Identity, head []byte) (*openIndex, error) {
	d, err := parseIndexHead(head)
	if err != nil {
		return nil, err
	}
	if d.timelineID != id.ID {
		return nil, errBadIndex
	}
	x := &openIndex{objectInfo: o, indexDirectory: d, bySegment: map[string]indexEntry{}}
	blocks := 0
	for _, s := range d.segments {
		x.bySegment[s.key], blocks = indexEntry{s, blocks}, blocks+len(s.blocks)
	}
	x.pagesOffset, err = indexHeadSize(head)
	return x, err
}

func readIndex(ctx context.Context, read objectstore.RangeReader, o objectInfo, id Identity) (*openIndex, error) {
	head, err := read(ctx, 0, indexStart)
	if err != nil {
		return nil, err
	}
	size, err := indexHeadSize(head)
	if err == nil && size > int64(len(head)) {
		head, err = read(ctx, 0, size)
	}
	if err != nil {
		return nil, err
	}
	return newOpenIndex(o, id, head)
}

// indexReader is one reader's use of a timeline's indexes. It makes each request once, and is safe for concurrent use.
type indexReader struct {
	store objectstore.Store
	id    Identity

	ranges  *lru.Cache[objectstore.Object, objectstore.RangeReader]
	indexes onceEach[string, *openIndex]
	found   onceEach[termIn, []int]
	// distrusted has the keys of segments of which a block could not be read.
	distrusted sync.Map
}

type termIn struct {
	indexTerm
	index string
}

// onceEach remembers the outcome of one call for each key.
type onceEach[K comparable, V any] struct{ calls sync.Map }

func (o *onceEach[K, V]) do(key K, call func() (V, error)) (V, error) {
	once, known := o.calls.Load(key)
	if !known {
		once, _ = o.calls.LoadOrStore(key, sync.OnceValues(call))
	}
	return once.(func() (V, error))()
}

func newIndexReader(store objectstore.Store, id Identity) *indexReader {
	ranges, _ := lru.New[objectstore.Object, objectstore.RangeReader](rangeReaders) // The size is positive.
	return &indexReader{store: store, id: id, ranges: ranges}
}

func (r *indexReader) rangesOf(o objectInfo) objectstore.RangeReader {
	object := objectstore.Object{Key: o.key, Size: o.size}
	read, known := r.ranges.Get(object)
	if !known {
		read = objectstore.Ranges(r.store, object)
		r.ranges.Add(object, read)
	}
	return read
}

func (r *indexReader) open(ctx context.Context, o objectInfo) (*openIndex, error) {
	return r.indexes.do(o.key, func() (*openIndex, error) { return readIndex(ctx, r.rangesOf(o), o, r.id) })
}

func (r *indexReader) find(ctx context.Context, x *openIndex, term indexTerm) ([]int, error) {
	return r.found.do(termIn{term, x.key}, func() ([]int, error) {
		hash := x.salt.hash(term.kind, []byte(term.text)) >> blockBits
		at := x.pages[x.pageOf(hash)]
		page, err := r.rangesOf(x.objectInfo)(ctx, x.pagesOffset+at.offset, at.size)
		if err != nil {
			return nil, err
		}
		return x.blocksIn(page, hash)
	})
}

// blockHits is a segment's blocks, and whether each may hold any of some terms.
type blockHits struct {
	segment objectInfo
	blocks  []block
	hits    []bool
}

// lookUp reports false if no index can tell.
func (v *timelineView) lookUp(ctx context.Context, segment objectInfo, terms ...indexTerm) (h blockHits, ok bool) {
	if _, isDistrusted := v.index.distrusted.Load(segment.key); isDistrusted {
		return h, false
	}
nextIndex:
	for _, o := range v.listed.indexes {
		if !o.spans(segment) {
			continue
		}
		x, err := v.index.open(ctx, o)
		if err != nil {
			continue
		}
		e, ok := x.entry(segment)
		if !ok {
			continue
		}
		h = blockHits{segment, e.blocks, make([]bool, len(e.blocks))}
		for _, term := range terms {
			numbers, err := v.index.find(ctx, x, term)
			if err != nil {
				continue nextIndex
			}
			for i := range h.hits {
				_, isHit := slices.BinarySearch(numbers, e.firstBlock+i)
				h.hits[i] = h.hits[i] || isHit
			}
		}
		return h, true
	}
	return h, false
}

func (o objectInfo) spans(segment objectInfo) bool {
	return o.after <= segment.after && segment.last <= o.last
}

// prepareLookUps makes, side by side, the requests that looking up terms in these segments would make in turn.
func (v *timelineView) prepareLookUps(ctx context.Context, segments []objectInfo, terms ...indexTerm) {
	var requests errgroup.Group
	requests.SetLimit(prefetchCount)
	for _, o := range v.listed.indexes {
		if !slices.ContainsFunc(segments, o.spans) {
			continue
		}
		for _, term := range terms {
			requests.Go(func() error {
				x, err := v.index.open(ctx, o)
				if err == nil {
					_, err = v.index.find(ctx, x, term)
				}
				return err
			})
		}
	}
	_ = requests.Wait() // Each look-up meets its own error.
}

// pieces returns what to fetch for the hits among the transactions (after, last], oldest first: blocks, or else the whole segment.
func (v *timelineView) pieces(h blockHits, after, last int64) (pieces []objectInfo) {
	for i, k := range h.blocks {
		o := h.segment
		if i > 0 {
			o.after = h.blocks[i-1].last.Zxid
		}
		switch o.last = k.last.Zxid; {
		case !h.hits[i] || o.last <= after || o.after >= last:
		case k.size == 0 || k.size > prefetchSize || len(h.blocks) == 1:
			return []objectInfo{h.segment}
		default:
			o.size, o.part = k.size, &part{k.frame, i == 0, h.segment}
			pieces = append(pieces, o)
		}
	}
	return pieces
}
