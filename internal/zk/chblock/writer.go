package chblock

import (
	"encoding/binary"
	"io"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// Writer turns each write into LZ4 blocks at once, so it has nothing to flush.
type Writer struct {
	sink    io.Writer
	maxSize int
}

// NewWriter returns a writer whose blocks hold at most maxSize plain bytes.
func NewWriter(sink io.Writer, maxSize int) *Writer { return &Writer{sink, maxSize} }

// Write makes one write to the sink for each block.
func (w *Writer) Write(p []byte) (written int, err error) {
	var block []byte
	for plain := range slices.Chunk(p, w.maxSize) {
		block = Append(block[:0], plain)
		if _, err := w.sink.Write(block); err != nil {
			return written, err
		}
		written += len(plain)
	}
	return written, nil
}

// Append appends one LZ4 block that holds plain, which must not be empty.
func Append(b, plain []byte) []byte {
	b = slices.Grow(b, headerSize+lz4.CompressBlockBound(len(plain)))
	block := b[len(b):cap(b)]
	n, _ := lz4.CompressBlock(plain, block[headerSize:], nil) // It fails only for want of room.
	seal(block[:headerSize+n], methodLZ4, len(plain))
	return b[:len(b)+headerSize+n]
}

// seal fills in the header of a block that has its data.
func seal(block []byte, method byte, plainSize int) {
	block[methodAt] = method
	binary.LittleEndian.PutUint32(block[storedSizeAt:], uint32(len(block)-methodAt))
	binary.LittleEndian.PutUint32(block[plainSizeAt:], uint32(plainSize))
	*(*[methodAt]byte)(block) = checksum(block)
}
