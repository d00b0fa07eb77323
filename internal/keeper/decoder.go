package keeper

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"math"
)

const bufferSize = 128 << 10

// decoder reads Keeper's fields from a stream. It keeps its first error, and from then on reads zeros.
type decoder struct {
	*bufio.Reader
	err     error
	scratch []byte
}

func newDecoder(plain io.Reader) decoder {
	return decoder{Reader: bufio.NewReaderSize(plain, bufferSize)}
}

func (d *decoder) fail(err error) {
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if d.err == nil {
		d.err = err
	}
}

var zeros [bufferSize]byte

// take returns n bytes, at most bufferSize, which last until the next read.
func (d *decoder) take(n int) []byte {
	if d.err == nil {
		b, err := d.Peek(n)
		if err == nil {
			_, _ = d.Discard(n) // They are in the buffer.
			return b
		}
		d.fail(err)
	}
	return zeros[:n]
}

func (d *decoder) uint8() uint8   { return d.take(1)[0] }
func (d *decoder) int32() int32   { return int32(binary.LittleEndian.Uint32(d.take(4))) }
func (d *decoder) uint64() uint64 { return binary.LittleEndian.Uint64(d.take(8)) }
func (d *decoder) int64() int64   { return int64(d.uint64()) }

func (d *decoder) flag() bool {
	b := d.uint8()
	if b > 1 {
		d.fail(fmt.Errorf("a flag is %d", b))
	}
	return b == 1
}

// bytes reads a string into the room of buffer.
func (d *decoder) bytes(buffer []byte) []byte {
	size, err := binary.ReadUvarint(d)
	if err != nil {
		d.fail(err)
	}
	return d.appendN(buffer[:0], size)
}

// appendN grows b only as the bytes arrive, since a damaged size can be anything.
func (d *decoder) appendN(b []byte, size uint64) []byte {
	if size > math.MaxInt32 {
		d.fail(fmt.Errorf("a field claims %d bytes", size))
	}
	for size > 0 && d.err == nil {
		piece := min(size, bufferSize)
		b, size = append(b, d.take(int(piece))...), size-piece
	}
	return b
}

func (d *decoder) text() string {
	d.scratch = d.bytes(d.scratch)
	return string(d.scratch)
}

// counted yields count times, or until an error.
func (d *decoder) counted(count uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		for i := uint64(0); i < count && d.err == nil && yield(i); {
			i++
		}
	}
}

// hasMore is false at the end of the stream, and after an error.
func (d *decoder) hasMore() bool {
	if _, err := d.Peek(1); errors.Is(err, io.EOF) {
		return false
	} else if err != nil {
		d.fail(err)
	}
	return d.err == nil
}
