package datafile

import (
	"bytes"
	"errors"
	"io"
	"math"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

func TestListSortsByNumberAndSkipsOtherNames(t *testing.T) {
	want := []File{{"log.0", 0}, {"log.9.gz", 9}, {"log.a", 10}, {"log.10", 16}, {Name("log", math.MaxInt64), math.MaxInt64}}
	dir := fstest.MapFS{}
	for _, file := range want {
		dir[file.Name] = &fstest.MapFile{}
	}
	for name := range strings.FieldsSeq("5 log log. log.5. log.5.bak log.5.gz.tmp log.-5 log.0x5 log.8000000000000000 logs.5 partial.log.5") {
		dir[name] = &fstest.MapFile{}
	}
	got, err := List(dir, "log", "", ".gz")
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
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
