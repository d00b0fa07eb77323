package jute

import (
	"bytes"
	"errors"
	"io"
	"math"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

const record = "\x01" + "\xff\xff\xff\xfe" + "\x01\x02\x03\x04\x05\x06\x07\x08" +
	"\xff\xff\xff\xff" + "\x00\x00\x00\x00" + "\x00\x00\x00\x02é" + "\x00\x00\x00\x01\x00\x00\x00\x01a"

func readRecord(r *Reader) []any {
	return []any{r.Bool(), r.Int32(), r.Int64(), r.Buffer(), r.Buffer(), r.Text(), r.Texts()}
}

func TestPrimitivesRoundTripAndNullDiffersFromEmpty(t *testing.T) {
	b := AppendInt64(AppendInt32(AppendBool(nil, true), -2), int64(0x0102030405060708))
	b = AppendTexts(AppendText(AppendBuffer(AppendBuffer(b, nil), []byte{}), "é"), []string{"a"})
	if string(b) != record {
		t.Errorf("got %q, want %q", b, record)
	}
	r := NewReader([]byte(record))
	want := []any{true, int32(-2), int64(0x0102030405060708), []byte(nil), []byte{}, "é", []string{"a"}}
	if diff := cmp.Diff(want, readRecord(r)); diff != "" || r.Err() != nil || len(r.Rest()) > 0 {
		t.Errorf("%v, %q left\n%s", r.Err(), r.Rest(), diff)
	}
}

func TestEveryCutIsMalformed(t *testing.T) {
	for n := range len(record) {
		r := NewReader([]byte(record[:n]))
		if readRecord(r); !errors.Is(r.Err(), ErrMalformed) {
			t.Errorf("cut to %d bytes: %v", n, r.Err())
		}
	}
}

func TestAnImpossibleLengthFailsTheRestOfTheRecord(t *testing.T) {
	for name, test := range map[string]struct {
		length int
		read   func(*Reader) int
	}{
		"negative buffer": {-2, func(r *Reader) int { return len(r.Buffer()) }},
		"long buffer":     {9, func(r *Reader) int { return len(r.Buffer()) }},
		"long vector":     {3, func(r *Reader) int { return r.Count(4) }},
		"huge vector":     {1<<31 - 1, func(r *Reader) int { return len(r.Texts()) }},
	} {
		r := NewReader(append(AppendInt32(nil, test.length), "12345678"...))
		if n := test.read(r); n != 0 || r.Int32() != 0 || r.Err() == nil {
			t.Errorf("%s: read %d, %v", name, n, r.Err())
		}
	}
}

func TestANullVectorIsEmpty(t *testing.T) {
	r := NewReader(AppendInt32(nil, null))
	if texts := r.Texts(); len(texts) != 0 || r.Err() != nil {
		t.Errorf("got %q, %v", texts, r.Err())
	}
}

func TestAppendingToABufferLeavesTheRecordAlone(t *testing.T) {
	r := NewReader([]byte("\x00\x00\x00\x01ab"))
	if grown := append(r.Buffer(), 'x'); string(grown) != "ax" || string(r.Rest()) != "b" {
		t.Errorf("buffer %q, rest %q", grown, r.Rest())
	}
}

func TestCloseFillsInTheLength(t *testing.T) {
	b, at := Open([]byte("x"))
	if got := Close(append(b, "abc"...), at); string(got) != "x\x00\x00\x00\x03abc" {
		t.Errorf("got %q", got)
	}
}

func TestReadFieldReadsExactlyItsLength(t *testing.T) {
	stream := bytes.Repeat([]byte("0123456"), 50_000)
	for _, n := range []int{0, 1, 64 << 10, 64<<10 + 1, len(stream)} {
		r := bytes.NewReader(stream)
		got, err := ReadField(iotest.HalfReader(r), []byte("stale"), n)
		if err != nil || !bytes.Equal(got, stream[:n]) || r.Len() != len(stream)-n {
			t.Errorf("%d bytes: got %d, left %d, %v", n, len(got), r.Len(), err)
		}
	}
}

func TestReadFieldTrustsNoLength(t *testing.T) {
	for _, size := range []int{0, 5, 64 << 10} {
		// Allocating this length would panic.
		if _, err := ReadField(bytes.NewReader(make([]byte, size)), nil, math.MaxInt); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("a stream of %d bytes: %v", size, err)
		}
	}
	if _, err := ReadField(iotest.ErrReader(io.ErrClosedPipe), nil, 1); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a failing stream: %v", err)
	}
}
