package bucket

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sort"
	"sync"

	"github.com/cespare/xxhash/v2"
)

// A stored frame is a zstd frame of raw blocks (RFC 8878, 3.1.1), which the library has no way to ask for.
const (
	// storedFrameHeader is the magic number, the flag for a checksum, and a window of 1 MiB.
	storedFrameHeader = "\x28\xb5\x2f\xfd\x04\x50"
	maxZstdBlock      = 128 << 10
)

// errLogChanged means that a packed segment can no longer be uploaded.
var errLogChanged = errors.New("a local log has changed, or cannot be read again")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// appendStoredFrames adds plain to object without a copy, so a read of object fails if plain has changed.
// Another frame begins at each cut, and all are written to hash too. If plain is empty, there is no frame.
func appendStoredFrames(object *joined, plain *io.SectionReader, hash io.Writer, cuts ...int64) error {
	if plain.Size() == 0 {
		return nil
	}
	start, cache := int64(0), new(blockCache)
	for _, end := range append(slices.Clip(cuts), plain.Size()) {
		if err := appendStoredFrame(object, io.NewSectionReader(plain, start, end-start), hash, cache); err != nil {
			return err
		}
		start = end
	}
	return nil
}

func appendStoredFrame(object *joined, plain *io.SectionReader, hash io.Writer, cache *blockCache) error {
	addFraming := func(b []byte) {
		object.addBytes(b)
		_, _ = hash.Write(b) // A hash never fails.
	}
	addFraming([]byte(storedFrameHeader))
	checksum := xxhash.New()
	hashes := io.MultiWriter(hash, checksum)
	for at := int64(0); at < plain.Size(); at += maxZstdBlock {
		size := min(maxZstdBlock, plain.Size()-at)
		header := uint32(size) << 3
		if at+size == plain.Size() {
			header |= 1 // The last block.
		}
		addFraming(binary.LittleEndian.AppendUint32(nil, header)[:3])
		source, block := io.NewSectionReader(plain, at, size), cache.bytes[:size]
		if _, err := io.ReadFull(source, block); err != nil {
			return err
		}
		_, _ = hashes.Write(block)
		object.add(&storedBlock{source, crc32.Checksum(block, castagnoli), cache}, 0, size)
	}
	addFraming(binary.LittleEndian.AppendUint32(nil, uint32(checksum.Sum64())))
	return nil
}

// storedBlock gives only the bytes that were hashed. An upload may read them hours later, after an outage.
type storedBlock struct {
	source   *io.SectionReader
	checksum uint32
	cache    *blockCache
}

// blockCache has the block of an object that was last read in part, so that small reads check it only once.
type blockCache struct {
	sync.Mutex
	of    *storedBlock
	bytes [maxZstdBlock]byte
}

func (s *storedBlock) ReadAt(b []byte, at int64) (int, error) {
	if at == 0 && int64(len(b)) == s.source.Size() {
		return s.readWhole(b)
	}
	s.cache.Lock()
	defer s.cache.Unlock()
	block := s.cache.bytes[:s.source.Size()]
	if s.cache.of != s {
		s.cache.of = nil
		if _, err := s.readWhole(block); err != nil {
			return 0, err
		}
		s.cache.of = s
	}
	return bytes.NewReader(block).ReadAt(b, at)
}

func (s *storedBlock) readWhole(block []byte) (int, error) {
	if n, err := s.source.ReadAt(block, 0); n < len(block) {
		return 0, fmt.Errorf("%w: %v", errLogChanged, err) //nolint:errorlint // A store would report a wrapped EOF in its own words.
	}
	if crc32.Checksum(block, castagnoli) != s.checksum {
		return 0, errLogChanged
	}
	return len(block), nil
}

// joined reads several sections as one. A section that turns out short is an [io.ErrUnexpectedEOF].
type joined struct {
	sections []section
	size     int64
}

// section is the part of a [joined] that ends at end. Its bytes lie shift further on in source.
type section struct {
	source     io.ReaderAt
	shift, end int64
}

func (j *joined) add(source io.ReaderAt, offset, size int64) {
	j.sections = append(j.sections, section{source, offset - j.size, j.size + size})
	j.size += size
}

func (j *joined) addBytes(b []byte) { j.add(bytes.NewReader(b), 0, int64(len(b))) }

func (j *joined) ReadAt(b []byte, at int64) (read int, err error) {
	first := sort.Search(len(j.sections), func(i int) bool { return j.sections[i].end > at })
	for _, s := range j.sections[first:] {
		if read == len(b) {
			break
		}
		part := b[read:][:min(int64(len(b)-read), s.end-at)]
		n, err := s.source.ReadAt(part, at+s.shift)
		if read, at = read+n, at+int64(n); n < len(part) {
			if err == io.EOF {
				err = io.ErrUnexpectedEOF
			}
			return read, err
		}
	}
	if read < len(b) {
		return read, io.EOF
	}
	return read, nil
}
