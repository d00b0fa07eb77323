package wal

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/paddock-zk/paddock/internal/zk/adler"
	"github.com/paddock-zk/paddock/internal/zk/jute"
)

// DamageError says where a log stops making sense.
type DamageError struct {
	Offset int64
	Reason string
	// Torn is true if an interrupted append could have left this behind.
	Torn bool
}

// Error gives the reason and the offset.
func (e *DamageError) Error() string { return fmt.Sprintf("%s at byte %d", e.Reason, e.Offset) }

// Reader reads a log as a stream.
type Reader struct {
	source  *bufio.Reader
	offset  int64
	field   []byte // In the source's buffer, or else in scratch.
	scratch []byte
}

// NewReader returns a reader of a log whose next byte in source is the one at
// offset: 0, or a value from [Reader.Offset] or [FindRecord].
func NewReader(source io.Reader, offset int64) *Reader {
	buffered := readBuffers.Get().(*bufio.Reader)
	buffered.Reset(source)
	return &Reader{source: buffered, offset: offset}
}

var readBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 64<<10) }}

// Release lets another reader have this one's buffer, and so ends the use of r and its last
// record. It is optional, and pays where many short logs are read.
func (r *Reader) Release() {
	r.source.Reset(nil)
	readBuffers.Put(r.source)
	r.source = nil
}

// NewReaderAt is [NewReader] for a whole log, which it reads from offset on.
func NewReaderAt(log io.ReaderAt, offset int64) *Reader {
	return NewReader(io.NewSectionReader(log, offset, math.MaxInt64-offset), offset)
}

// Offset returns where the good part of the log, as read so far, ends.
func (r *Reader) Offset() int64 { return r.offset }

// Next returns the next record, which is valid until the next call. It returns
// [io.EOF] where the file or its records end, and a [*DamageError] for anything
// else that is not a record.
func (r *Reader) Next() (Record, error) {
	if r.offset == 0 {
		if err := r.readHeader(); err != nil {
			return nil, err
		}
	}
	prefix, err := r.source.Peek(prefixSize)
	switch {
	case err != nil && err != io.EOF:
		return nil, err
	case allZero(prefix):
		return nil, io.EOF
	case err != nil:
		return nil, r.torn("a record is cut short")
	}
	checksum, length := binary.BigEndian.Uint64(prefix), int(int32(binary.BigEndian.Uint32(prefix[checksumSize:])))
	if length < minPayloadSize {
		return nil, r.torn("a record has an impossible length")
	}
	if err := r.read(prefixSize+length+1, "a record"); err != nil {
		return nil, err
	}
	record := Record(r.field[prefixSize : prefixSize+length])
	if r.field[prefixSize+length] != endMark {
		return nil, r.torn("a record has no end mark")
	}
	if checksum != uint64(adler.Checksum(record)) {
		return nil, &DamageError{Offset: r.offset, Reason: "a record has a bad checksum"}
	}
	r.offset += int64(len(r.field))
	return record, nil
}

func (r *Reader) readHeader() error {
	if err := r.read(headerSize, "the header"); err != nil {
		return err
	}
	if string(r.field[:len(magic)]) != magic {
		return &DamageError{Reason: "the header is not a log's", Torn: allZero(r.field)}
	}
	r.offset = headerSize
	return nil
}

func (r *Reader) read(n int, what string) (err error) {
	if n <= r.source.Buffered() {
		r.field, _ = r.source.Peek(n)
		_, err = r.source.Discard(n)
		return err
	}
	r.scratch, err = jute.ReadField(r.source, r.scratch, n)
	r.field = r.scratch
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return r.torn(what + " is cut short")
	}
	return err
}

func (r *Reader) torn(reason string) error {
	return &DamageError{Offset: r.offset, Reason: reason, Torn: true}
}

func allZero(b []byte) bool { return len(bytes.TrimLeft(b, "\x00")) == 0 }
