package bucket

import (
	"bufio"
	"cmp"
	"errors"
	"io"

	"github.com/cespare/xxhash/v2"
	"github.com/klauspost/compress/zstd"
)

// A segment is cut into zstd frames between records, so that a reader who knows from an index
// where a frame lies can fetch and decode it alone. To any other reader they are one stream.

// frameWriter compresses an object's contents.
type frameWriter struct {
	encoder    *zstd.Encoder
	compressed io.Writer
	plain      int64 // All that has been written.
	frameStart int64
}

func (w *frameWriter) Write(b []byte) (int, error) {
	n, err := w.encoder.Write(b)
	w.plain += int64(n)
	return n, err
}

func (w *frameWriter) beginFrame() error {
	err := w.encoder.Close()
	w.encoder.Reset(w.compressed)
	w.frameStart = w.plain
	return err
}

// copyFrames copies the first size bytes of source, and begins a frame at each of the offsets within those.
func (w *frameWriter) copyFrames(source io.ReaderAt, size int64, cuts []int64) error {
	for i, buffer := 0, make([]byte, min(size, 32<<10)); ; i++ {
		end := size
		if i < len(cuts) {
			end = min(end, cuts[i])
		}
		if _, err := io.CopyBuffer(w, io.NewSectionReader(source, w.plain, end-w.plain), buffer); err != nil || w.plain < end {
			return cmp.Or(err, io.ErrUnexpectedEOF)
		}
		if end == size {
			return nil
		}
		if err := w.beginFrame(); err != nil {
			return err
		}
	}
}

// frame is where a zstd frame lies in its object.
type frame struct {
	offset, size int64
	sum          uint64 // The XXH64 of its bytes as they are stored.
}

// frameDecoder decodes one frame at a time, so as to tell where each lies.
type frameDecoder struct {
	decoder *zstd.Decoder
	source  *bufio.Reader
	// ended is told of each frame, and of how many plain bytes precede the next, before any of those are read.
	ended func(f frame, plainEnd int64)

	current *frameReader // Nil between frames.
	offset  int64
	plain   int64
}

func (d *frameDecoder) Read(b []byte) (int, error) {
	for {
		if d.current == nil {
			if _, err := d.source.Peek(1); err != nil {
				return 0, err
			}
			d.current = &frameReader{source: d.source, hash: xxhash.New()}
			if err := d.decoder.Reset(d.current); err != nil {
				return 0, err
			}
		}
		n, err := d.decoder.Read(b)
		if d.plain += int64(n); !errors.Is(err, io.EOF) {
			return n, err
		}
		d.ended(frame{d.offset, d.current.size, d.current.hash.Sum64()}, d.plain)
		if d.offset, d.current = d.offset+d.current.size, nil; n > 0 {
			return n, nil
		}
	}
}

// frameReader ends where the first frame of its source does (RFC 8878, 3.1).
type frameReader struct {
	source *bufio.Reader
	hash   *xxhash.Digest
	size   int64 // So far.

	header zstd.Header
	left   int64 // Of the header or the block that is being read.
	isLast bool
}

func (r *frameReader) Read(b []byte) (int, error) {
	if r.left == 0 {
		if err := r.measureNext(); err != nil {
			return 0, err
		}
	}
	n, err := r.source.Read(b[:min(int64(len(b)), r.left)])
	r.size, r.left = r.size+int64(n), r.left-int64(n)
	_, _ = r.hash.Write(b[:n]) // A hash never fails.
	return n, err
}

func (r *frameReader) measureNext() error {
	const blockHeaderSize, rleBlock, checksumSize = 3, 1, 4
	if r.isLast {
		return io.EOF
	}
	next, _ := r.source.Peek(zstd.HeaderMaxSize) // A failed download is noted below it.
	if r.size == 0 {
		err := r.header.Decode(next)
		r.left, r.isLast = int64(r.header.HeaderSize)+int64(r.header.SkippableSize), r.header.Skippable
		return err
	}
	if len(next) < blockHeaderSize {
		return io.ErrUnexpectedEOF
	}
	block := int64(next[0]) | int64(next[1])<<8 | int64(next[2])<<16
	if r.left, r.isLast = blockHeaderSize+block>>3, block&1 == 1; block>>1&3 == rleBlock {
		r.left = blockHeaderSize + 1
	}
	if r.isLast && r.header.HasCheckSum {
		r.left += checksumSize
	}
	return nil
}
