package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/wal"
)

const (
	// An index is also full once it has so many postings, which take 32 MiB while it is built, or so many segments.
	fullPostings = 4 << 20
	fullSegments = 4096
)

// indexBuilder makes one index from whole segments.
type indexBuilder struct {
	directory indexDirectory
	postings  []uint64
	blocks    int
	plainSize int64
	// recent spares most repeats of a posting. It has whole hashes, each plus its block.
	recent [1 << 14]uint64
	text   []byte
	txn    txn.Txn
}

func newIndexBuilder(id Identity) *indexBuilder {
	var random [16]byte
	_, _ = rand.Read(random[:]) // It never fails.
	return &indexBuilder{directory: indexDirectory{
		timelineID: id.ID, salt: salt{binary.BigEndian.Uint64(random[:]), binary.BigEndian.Uint64(random[8:])},
	}}
}

// post reports false if the block is known to have the term already.
func (b *indexBuilder) post(kind termKind, text []byte, block int) (isNew bool) {
	hash := b.directory.salt.hash(kind, text)
	recent := &b.recent[hash%uint64(len(b.recent))]
	if *recent == hash+uint64(block) {
		return false
	}
	*recent, b.postings = hash+uint64(block), append(b.postings, hash>>blockBits<<blockBits|uint64(block))
	return true
}

func (b *indexBuilder) postRecord(record wal.Record, block int) error {
	if err := b.txn.Decode(record); err != nil {
		return err
	}
	for _, c := range b.txn.Changes() {
		b.text = append(b.text[:0], c.Path...)
		b.post(changeOf, b.text, block)
		if parent := parentOfDeleted(c); parent != "" {
			b.post(childDeleted, b.text[:len(parent)], block)
		}
		b.postUpFrom(b.text[:max(bytes.LastIndexByte(b.text, '/'), 0)], block)
	}
	// A check is no version of its znode, but the log of a subtree lists it.
	postCheck := func(c *txn.Change) {
		if c.Type == proto.OpCheck {
			b.text = append(b.text[:0], c.Path...)
			b.postUpFrom(b.text, block)
		}
	}
	postCheck(&b.txn.Change)
	for i := range b.txn.Parts {
		postCheck(&b.txn.Parts[i])
	}
	return nil
}

// postUpFrom posts a path and all above it but the root, which would rule out nothing.
func (b *indexBuilder) postUpFrom(path []byte, block int) {
	for end := len(path); end > 1 && b.post(changeBelow, path[:end], block); {
		end = bytes.LastIndexByte(path[:end], '/')
	}
}

// segmentIndexer adds one segment to an index.
type segmentIndexer struct {
	*indexBuilder
	blocks  []block
	authors authorReader // Of the open block.
	// frames have ended since the last block did, and ends has where in the plain bytes.
	frames []frame
	ends   []int64
}

func (s *segmentIndexer) noteFrame(f frame, plainEnd int64) {
	s.frames, s.ends = append(s.frames, f), append(s.ends, plainEnd)
}

// read calls pace with the size of each record.
func (s *segmentIndexer) read(o objectInfo, contents io.Reader, pace func(size int) error) error {
	offset := int64(len(wal.AppendHeader(nil)))
	return eachRecord(contents, o.after, o.last, func(record wal.Record) (bool, error) {
		if n := slices.Index(s.ends, offset) + 1; n > 0 && s.authors.first.Zxid != 0 {
			s.endBlock(n)
		}
		offset += int64(len(record)) + recordFraming
		s.authors.next(record)
		if err := s.postRecord(record, s.number()); err != nil {
			return false, err
		}
		return true, pace(len(record))
	})
}

func (s *segmentIndexer) number() int { return s.indexBuilder.blocks + len(s.blocks) }

// endBlock takes the first so many frames. An earlier release cut its frames anywhere.
func (s *segmentIndexer) endBlock(frames int) {
	for session := range s.authors.decided {
		s.post(authorNamed, []byte(authorTerm(session, s.authors.last.TimeMs).text), s.number())
	}
	k := block{runEdges: s.authors.runEdges}
	if frames == 1 {
		k.frame = s.frames[0]
	}
	s.blocks, s.authors = append(s.blocks, k), authorReader{}
	s.frames, s.ends = s.frames[frames:], s.ends[frames:]
}

// add reads segments in order until the index is full. It returns how many it has added, even if the next one failed.
func (b *indexBuilder) add(ctx context.Context, v *timelineView, segments []objectInfo, pace func(size int) error) (added int, err error) {
	s, kept := &segmentIndexer{indexBuilder: b}, len(b.postings)
	err = v.fetch(ctx, download{
		route:    segments,
		decoding: decoding{oneCore: true, frameEnded: func(f frame, plainEnd int64) { s.noteFrame(f, plainEnd) }},
		consume:  func(o objectInfo, r io.Reader) error { return s.read(o, r, pace) },
		verified: func(o objectInfo, l label) error {
			s.endBlock(len(s.frames))
			d := &b.directory
			d.segments = append(d.segments, indexedSegment{o.key, o.size, s.blocks})
			b.blocks, b.plainSize = s.number(), b.plainSize+l.Size
			s, kept, added = &segmentIndexer{indexBuilder: b}, len(b.postings), added+1
			if d.isFull = b.plainSize >= v.bucket.sizes.fullIndex || len(b.postings) >= fullPostings || len(d.segments) >= fullSegments; d.isFull {
				return errHandlerDone
			}
			return nil
		},
	})
	if errors.Is(err, errHandlerDone) {
		return added, nil
	}
	b.postings = b.postings[:kept]
	clear(b.recent[:])
	return added, err
}
