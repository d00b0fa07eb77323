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
// It reads no further than the end of the block in hand. Any error is final.
type Reader struct {
	source  io.Reader
	maxSize int
	offset  int64 // Of the next block.
	err     error

	// begun is what has been read of the next block, and the sizes are those of its data.
	begun                 []byte
	storedSize, plainSize int
	header                [headerSize]byte

	plain  *[]byte // Nil between blocks.
	unread []byte
}

// NewReader returns a reader that refuses a block of more than maxSize plain bytes, by its header alone.
func NewReader(source io.Reader, maxSize int) *Reader {
	return &Reader{source: source, maxSize: maxSize}
}

// Read returns [io.EOF] only between blocks, and [io.ErrUnexpectedEOF] within one.
func (r *Reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if _, err := r.NextSize(); err != nil {
			return 0, err
		}
		if r.err = r.readBlock(); r.err != nil {
			return 0, r.err
		}
	}
	n := copy(p, r.unread)
	switch r.unread = r.unread[n:]; {
	case len(r.unread) == 0:
		giveBack(r.plain)
		r.plain, r.unread = nil, nil
	case len(r.unread) <= pooledSize && cap(*r.plain) > pooledSize: // The end of a large block must not pin all of it.
		r.plain = borrow(len(r.unread))
		r.unread = append((*r.plain)[:0], r.unread...)
	}
	return n, nil
}

// Buffered returns how much is left of the block in hand.
func (r *Reader) Buffered() int { return len(r.unread) }

// NextSize reads no more than the header of the next block, and returns its plain size.
func (r *Reader) NextSize() (int, error) {
	if r.err == nil && r.begun == nil {
		r.err = r.readHeader()
	}
	return r.plainSize, r.err
}

func (r *Reader) bad(format string, args ...any) error {
	return fmt.Errorf("%w at byte %d: %s", ErrBadBlock, r.offset, fmt.Sprintf(format, args...))
}

func (r *Reader) readHeader() error {
	r.begun = r.header[:]
	if _, err := io.ReadFull(r.source, r.begun); err != nil {
		return err
	}
	stored := int(binary.LittleEndian.Uint32(r.header[storedSizeAt:])) - (headerSize - methodAt)
	plain := int(binary.LittleEndian.Uint32(r.header[plainSizeAt:]))
	switch method := r.header[methodAt]; {
	case method != methodNone && method != methodLZ4 && method != methodZstd:
		return r.bad("its method, %#02x, is neither LZ4 nor ZSTD", method)
	case plain <= 0 || plain > r.maxSize:
		return r.bad("it holds %d bytes, and the limit is %d", plain, r.maxSize)
	case stored < 0 || stored > maxStored(plain):
		return r.bad("%d bytes cannot be the compressed form of %d", stored, plain)
	}
	r.storedSize, r.plainSize = stored, plain
	return nil
}

// maxStored is above the worst case of each method.
func maxStored(plain int) int { return plain + plain/255 + 80 }

// fill fills front with the start of the next block.
func (r *Reader) fill(front []byte) error {
	_, err := io.ReadFull(r.source, front[copy(front, r.begun):])
	if err == io.EOF {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (r *Reader) readBlock() error {
	buffer := borrow(headerSize + r.storedSize)
	defer giveBack(buffer)
	block := *buffer
	if err := r.fill(block); err != nil {
		return err
	}
	if checksum(block) != [methodAt]byte(block) {
		return r.bad("its checksum does not match")
	}
	r.plain = borrow(r.plainSize)
	if !decompress(*r.plain, block[methodAt], block[headerSize:]) {
		return r.bad("it does not decompress to the %d bytes that it declares", r.plainSize)
	}
	r.begun, r.unread = nil, *r.plain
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
