// Package jute reads and writes the primitives of ZooKeeper's record encoding:
// big-endian integers, and buffers, strings and vectors led by a length, where
// -1 means null.
package jute

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"
)

// ErrMalformed means that a record ended early or held an impossible length.
var ErrMalformed = errors.New("malformed record")

const null = -1

// Reader decodes one record from memory. After a failure every read returns a
// zero value, so a decoder checks [Reader.Err] once, at its end.
type Reader struct {
	rest   []byte
	failed bool
}

// NewReader returns a reader of record.
func NewReader(record []byte) *Reader { return &Reader{rest: record} }

// Err returns [ErrMalformed] if any read has failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}

// Fail marks the record as malformed.
func (r *Reader) Fail() { r.rest, r.failed = nil, true }

// Rest returns the unread bytes without consuming them.
func (r *Reader) Rest() []byte { return r.rest }

func (r *Reader) take(n int) []byte {
	if n < 0 || n > len(r.rest) {
		r.Fail()
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

// Skip consumes the given bytes if they come next.
func (r *Reader) Skip(encoded string) bool {
	found := len(r.rest) >= len(encoded) && string(r.rest[:len(encoded)]) == encoded
	if found {
		r.rest = r.rest[len(encoded):]
	}
	return found
}

// Byte reads one.
func (r *Reader) Byte() byte {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Int32 reads four bytes.
func (r *Reader) Int32() int32 {
	if b := r.take(4); b != nil {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

// Int64 reads eight bytes.
func (r *Reader) Int64() int64 {
	if b := r.take(8); b != nil {
		return int64(binary.BigEndian.Uint64(b))
	}
	return 0
}

// Buffer returns a slice of the record, not a copy. Only null reads as nil.
func (r *Reader) Buffer() []byte {
	n := r.Int32()
	if n == null {
		return nil
	}
	return r.take(int(n))
}

// IsNearlyAll reports whether a buffer is so much of its record that to keep it, and not a copy, wastes little.
func IsNearlyAll(buffer []byte, recordSize int) bool { return len(buffer) >= recordSize-recordSize/16 }

// Text reads a string. Null reads as empty.
func (r *Reader) Text() string { return string(r.Buffer()) }

// Count reads the length of a vector whose elements take at least minSize
// bytes each. It fails if they cannot fit, so the result is safe to allocate.
func (r *Reader) Count(minSize int) int {
	n := max(int(r.Int32()), 0)
	if n > len(r.rest)/minSize {
		r.Fail()
		return 0
	}
	return n
}

// Texts reads a vector of strings.
func (r *Reader) Texts() []string {
	texts := make([]string, r.Count(4))
	for i := range texts {
		texts[i] = r.Text()
	}
	return texts
}

// AppendBool appends one byte.
func AppendBool(b []byte, v bool) []byte {
	if v {
		return append(b, 1)
	}
	return append(b, 0)
}

// AppendInt32 appends four bytes.
func AppendInt32[T ~int32 | ~int](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint32(b, uint32(v))
}

// AppendInt64 appends eight bytes.
func AppendInt64[T ~int64 | ~uint64](b []byte, v T) []byte {
	return binary.BigEndian.AppendUint64(b, uint64(v))
}

// AppendBuffer appends v, or null if v is nil.
func AppendBuffer(b, v []byte) []byte {
	if v == nil {
		return AppendInt32(b, null)
	}
	return append(AppendInt32(b, len(v)), v...)
}

// AppendText appends a string.
func AppendText(b []byte, v string) []byte {
	return append(AppendInt32(b, len(v)), v...)
}

// AppendTexts appends a vector of strings.
func AppendTexts(b []byte, texts []string) []byte {
	b = AppendInt32(b, len(texts))
	for _, text := range texts {
		b = AppendText(b, text)
	}
	return b
}

// Open leaves room for a length that [Close] fills in, and returns its place.
func Open(b []byte) (extended []byte, at int) {
	return append(b, 0, 0, 0, 0), len(b)
}

// Close stores, at the place that [Open] returned, how many bytes follow it.
func Close(b []byte, at int) []byte {
	binary.BigEndian.PutUint32(b[at:], uint32(len(b)-at-4))
	return b
}

// ReadField reads n bytes of a stream into buf, which grows only as they arrive:
// a damaged length costs no more memory than the stream holds. It returns
// [io.ErrUnexpectedEOF] if the stream ends first.
func ReadField(r io.Reader, buf []byte, n int) ([]byte, error) {
	const firstStep = 64 << 10
	for buf = buf[:0]; len(buf) < n; {
		have := len(buf)
		step := min(n-have, max(have, firstStep))
		buf = slices.Grow(buf, step)[:have+step]
		if _, err := io.ReadFull(r, buf[have:]); err == io.EOF {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return buf, nil
}
