package wal

import (
	"errors"
	"fmt"
	"slices"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// tracer is a [Dir] that lists its calls and those of its files, and fails one of them.
type tracer struct {
	calls  []string
	failAt string
}

func (t *tracer) call(format string, args ...any) error {
	call := fmt.Sprintf(format, args...)
	if t.calls = append(t.calls, call); call == t.failAt {
		return syscall.EIO
	}
	return nil
}

func (t *tracer) Create(first int64) (WritableFile, error) {
	return tracedFile{t}, t.call("create %d", first)
}

func (t *tracer) Synced(s Sync) error { return t.call("synced %d, final %t", s.Last, s.Final) }

func (t *tracer) Close() error { return t.call("close dir") }

type tracedFile struct{ *tracer }

func (f tracedFile) WriteAt(b []byte, at int64) (int, error) {
	return len(b), f.call("write %d to %d", at, at+int64(len(b)))
}

func (f tracedFile) Reserve(size int64) { _ = f.call("reserve %d", size) }

func (f tracedFile) Truncate(size int64) error { return f.call("truncate %d", size) }

func (f tracedFile) Sync() error { return f.call("sync") }

func (f tracedFile) Close() error { return f.call("close") }

// commitThree commits a batch of two records and a batch of one, each record of 100 bytes, and closes w.
func commitThree(t *testing.T, w *Writer) error {
	for _, zxids := range [][]int64{{1, 2}, {3}} {
		for _, zxid := range zxids {
			w.Append(record(zxid, 100-prefixSize-minPayloadSize-1))
		}
		if _, err := w.Commit(t.Context()); err != nil {
			return err
		}
	}
	return w.Close()
}

var preallocatedCalls = []string{
	"create 1", "reserve 1000", "write 16 to 216", "write 216 to 1000", "sync", "synced 2, final false",
	"write 216 to 316", "sync", "synced 3, final false",
	"truncate 316", "sync", "synced 3, final true", "close", "close dir",
}

func TestWriterMakesOneWriteAndOneSyncForABatch(t *testing.T) {
	for options, want := range map[Options][]string{
		{Preallocate: 1000}: preallocatedCalls,
		{NoSync: true, SizeLimit: 200}: {
			"create 1", "write 16 to 216", "truncate 216", "sync", "synced 2, final true", "close",
			"create 3", "write 16 to 116", "truncate 116", "sync", "synced 3, final true", "close", "close dir",
		},
	} {
		w, dir := NewWriter(options), &tracer{}
		w.Open(dir)
		err := commitThree(t, w)
		if diff := cmp.Diff(want, dir.calls); err != nil || diff != "" {
			t.Errorf("with %+v: error %v, calls (-want +got):\n%s", options, err, diff)
		}
	}
}

func TestWriterOnlyClosesAfterAFailure(t *testing.T) {
	for _, failAt := range preallocatedCalls[2:] {
		w, dir := NewWriter(Options{Preallocate: 1000}), &tracer{failAt: failAt}
		w.Open(dir)
		if err := commitThree(t, w); !errors.Is(err, syscall.EIO) {
			t.Errorf("%q failed, and the error is %v", failAt, err)
		}
		if err := commitThree(t, w); !errors.Is(err, ErrClosed) {
			t.Errorf("after %q failed, a commit gave %v", failAt, err)
		}
		before := preallocatedCalls[:min(slices.Index(preallocatedCalls, failAt)+1, len(preallocatedCalls)-2)]
		if diff := cmp.Diff(slices.Concat(before, []string{"close", "close dir"}), dir.calls); diff != "" {
			t.Errorf("%q failed; calls (-want +got):\n%s", failAt, diff)
		}
	}
}
