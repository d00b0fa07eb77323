package chblock

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// ErrBadBlock marks a block that is damaged, too large, or of an unknown method.
var ErrBadBlock = errors.New("bad compressed block")

// Reader gives the contents of a stream of blocks, and none of a block before its checksum has matched.
// It reads no further than the end of the block in hand.
type Reader struct {
	source  io.Reader
	maxSize int
	offset  int64 // Of the next block.
	header  [headerSize]byte
	plain   *[]byte // Nil between blocks.
	unread  []byte
	err     error
}

// NewReader returns a reader that refuses a block of more than maxSize plain bytes, by its header alone.
func NewReader(source io.Reader, maxSize int) *Reader {
	return &Reader{source: source, maxSize: maxSize}
}

// Read returns [io.EOF] only between blocks, and [io.ErrUnexpectedEOF] within one. Any error is final.
func (r *Reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.err = r.readBlock()
	}
	n := copy(p, r.unread)
	if r.unread = r.unread[n:]; len(r.unread) == 0 {
		giveBack(r.plain)
		r.plain, r.unread = nil, nil
	}
	return n, nil
}

func (r *Reader) bad(format string, args ...any) error {
	return fmt.Errorf("%w at byte %d: %s", ErrBadBlock, r.offset, fmt.Sprintf(format, args...))
}

// readHeader returns the sizes of the next block's data, as it is stored and as it is read.
func (r *Reader) readHeader() (stored, plain int, err error) {
	if _, err := io.ReadFull(r.source, r.header[:]); err != nil {
		return 0, 0, err
	}
	stored = int(binary.LittleEndian.Uint32(r.header[storedSizeAt:])) - (headerSize - methodAt)
	plain = int(binary.LittleEndian.Uint32(r.header[plainSizeAt:]))
	switch method := r.header[methodAt]; {
	case method != methodNone && method != methodLZ4 && method != methodZstd:
		err = r.bad("its method, %#02x, is neither LZ4 nor ZSTD", method)
	case plain < 0 || plain > r.maxSize:
		err = r.bad("it holds %d bytes, and the limit is %d", plain, r.maxSize)
	case stored < 0 || stored > maxStored(plain):
		err = r.bad("%d bytes cannot be the compressed form of %d", stored, plain)
	}
	return stored, plain, err
}

// maxStored is above the worst case of each method.
func maxStored(plain int) int { return plain + plain/255 + 80 }

func (r *Reader) readBlock() error {
	stored, plain, err := r.readHeader()
	if err != nil {
		return err
	}
	buffer := borrow(headerSize + stored)
	defer giveBack(buffer)
	block := *buffer
	if _, err := io.ReadFull(r.source, block[copy(block, r.header[:]):]); err == io.EOF {
		return io.ErrUnexpectedEOF
	} else if err != nil {
		return err
	}
	if checksum(block) != [methodAt]byte(block) {
		return r.bad("its checksum does not match")
	}
	r.plain = borrow(plain)
	if !decompress(*r.plain, block[methodAt], block[headerSize:]) {
		return r.bad("it does not decompress to the %d bytes that it declares", plain)
	}
	r.unread = *r.plain
	r.offset += int64(len(block))
	return nil
}

// decompress reports whether data fills plain exactly.
func decompress(plain []byte, method byte, data []byte) bool {
	plain = plain[:len(plain):len(plain)]
	switch method {
	case methodLZ4:
		n, err := lz4.UncompressBlock(data, plain)
		return err == nil && n == len(plain)
	case methodZstd:
		got, err := zstdDecoder().DecodeAll(data, plain[:0])
		return err == nil && len(got) == len(plain) && copy(plain, got) == len(plain)
	}
	return copy(plain, data) == len(data) && len(data) == len(plain)
}

var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true)) // Only a bad option fails.
	return decoder
})
