package wal

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"runtime"
	"slices"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
)

func record(zxid int64, bodySize int) Record {
	r := bytes.Repeat([]byte{endMark}, minPayloadSize+bodySize)
	binary.BigEndian.PutUint64(r[zxidOffset:], uint64(zxid))
	return r
}

// sampleLog returns a log with zxids from 1, and the offsets where its header
// and each record end.
func sampleLog(bodySizes ...int) (log []byte, records []Record, ends []int64) {
	log, ends = AppendHeader(nil), []int64{headerSize}
	for i, size := range bodySizes {
		records = append(records, record(int64(i+1), size))
		log = AppendRecord(log, records[i])
		ends = append(ends, int64(len(log)))
	}
	return log, records, ends
}

// wholeBefore returns how many records end by offset, and where the next starts.
func wholeBefore(ends []int64, offset int) (count int, next int64) {
	for i, end := range ends {
		if end <= int64(offset) {
			count, next = i, end
		}
	}
	return count, next
}

func readAll(r *Reader) (records []Record, err error) {
	for {
		record, err := r.Next()
		if err != nil {
			return records, err
		}
		records = append(records, slices.Clone(record))
	}
}

func TestARecordThatApacheWrote(t *testing.T) {
	log, _ := hex.DecodeString("5a4b4c47000000020000000000000000" + "00000000af5109d800000030" +
		"01000008c72b0000000000000000000000000001000001a2ae004e1efffffff600009c40000000020000000051c6d660" + "42")
	r, err := NewReader(bytes.NewReader(log), 0).Next()
	if err != nil {
		t.Fatal(err)
	}
	if r.Zxid() != 1 || r.Time().UnixMilli() != 0x1a2ae004e1e {
		t.Errorf("zxid %d at %v", r.Zxid(), r.Time())
	}
	if got := AppendRecord(AppendHeader(nil), r); !bytes.Equal(got, log) {
		t.Errorf("written again: %x", got)
	}
}

func TestReadingResumesAtAnyRecordAndStopsAtPadding(t *testing.T) {
	log, records, ends := sampleLog(0, 200_000, 5)
	for _, padding := range []int{0, 1, 4096} {
		padded := append(slices.Clone(log), make([]byte, padding)...)
		for i, offset := range []int64{0, ends[1], ends[2]} {
			r := NewReader(iotest.HalfReader(bytes.NewReader(padded[offset:])), offset)
			got, err := readAll(r)
			same := slices.EqualFunc(got, records[i:], func(a, b Record) bool { return bytes.Equal(a, b) })
			if !errors.Is(err, io.EOF) || !same || r.Offset() != ends[3] {
				t.Errorf("padding %d, from %d: %d records up to %d, %v", padding, offset, len(got), r.Offset(), err)
			}
		}
	}
}

func TestALogCutAtAnyByteIsTornAfterItsLastWholeRecord(t *testing.T) {
	log, _, ends := sampleLog(0, 30, 5)
	for _, padding := range []int{0, 200} {
		for n := range log {
			count, next := wholeBefore(ends, n)
			if padding > 0 && n > 0 && n < headerSize {
				continue // A header is within one sector, and so is never half written.
			}
			r := NewReader(bytes.NewReader(append(log[:n:n], make([]byte, padding)...)), 0)
			got, err := readAll(r)
			damage, _ := errors.AsType[*DamageError](err)
			// A record starts with zeros, which cannot be told from padding.
			clean := next > 0 && allZero(log[next:n])
			if len(got) != count || r.Offset() != next || errors.Is(err, io.EOF) != clean ||
				!clean && (damage == nil || damage.Offset != next || !damage.Torn) {
				t.Errorf("cut at %d, padding %d: %d records up to %d, %#v", n, padding, len(got), r.Offset(), err)
			}
		}
	}
}

func TestAFlippedByteIsDamageAtItsRecord(t *testing.T) {
	log, _, ends := sampleLog(0, 30, 5)
	for at := range log {
		if at >= len(magic) && at < headerSize {
			continue // Version and dbid, which Apache ignores too.
		}
		for _, mask := range []byte{0x01, 0x7f, 0x80} {
			damaged := slices.Clone(log)
			damaged[at] ^= mask
			count, next := wholeBefore(ends, at)
			got, err := readAll(NewReader(bytes.NewReader(damaged), 0))
			damage, _ := errors.AsType[*DamageError](err)
			inPayload := next > 0 && int64(at) >= next+prefixSize && int64(at) < ends[count+1]-1
			if len(got) != count || damage == nil || damage.Offset != next || damage.Torn && (inPayload || next == 0) {
				t.Errorf("byte %d ^ %#x: %d records, %#v", at, mask, len(got), err)
			}
		}
	}
}

func TestADamagedLengthCostsLittleMemory(t *testing.T) {
	log, _, _ := sampleLog(0)
	log[headerSize+8] = 0x7f
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := NewReader(bytes.NewReader(log), 0).Next()
	runtime.ReadMemStats(&after)
	if spent := after.TotalAlloc - before.TotalAlloc; spent > 1<<20 || err == nil || err.Error() != "a record is cut short at byte 16" {
		t.Errorf("%d bytes allocated, %v", spent, err)
	}
}

func TestAReadErrorIsNeitherDamageNorTheEnd(t *testing.T) {
	log, _, _ := sampleLog(0, 5)
	for n := range len(log) + 1 {
		source := io.MultiReader(bytes.NewReader(log[:n]), iotest.ErrReader(io.ErrClosedPipe))
		if _, err := readAll(NewReader(source, 0)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("failing at byte %d: %v", n, err)
		}
	}
}

func TestFindRecordSeesPastDamage(t *testing.T) {
	log, _, ends := sampleLog(0, 30, 5, 5)
	log[ends[1]+prefixSize]++ // The second record is bad.
	for _, test := range []struct{ start, after, want int64 }{
		{0, 0, ends[0]}, {ends[0], 0, ends[0]}, {ends[0] + 1, 0, ends[2]}, {0, 1, ends[2]}, {0, 3, ends[3]},
	} {
		if got, err := FindRecord(bytes.NewReader(log), test.start, test.after); got != test.want || err != nil {
			t.Errorf("%+v: got %d, %v", test, got, err)
		}
	}
	for _, test := range []struct{ size, start, after int64 }{{ends[4], 0, 4}, {ends[4] - 1, 0, 3}, {ends[4], ends[4] + 1, 0}} {
		if got, err := FindRecord(bytes.NewReader(log[:test.size]), test.start, test.after); !errors.Is(err, io.EOF) {
			t.Errorf("%+v: got %d, %v, want none", test, got, err)
		}
	}
}

func TestFindRecordSeesARecordAcrossItsWindows(t *testing.T) {
	const window = 256 << 10
	log := AppendRecord(make([]byte, window+8), record(1, 0))
	for start := range int64(50) {
		if got, err := FindRecord(bytes.NewReader(log), start, 0); got != window+8 || err != nil {
			t.Errorf("from %d: got %d, %v", start, got, err)
		}
	}
}

func TestFromKeepsTheLogThatCanHoldTheZxid(t *testing.T) {
	files, err := List(fstest.MapFS{Name(16): {}, Name(2): {}, Name(10): {}, "log.3.gz": {}, "snapshot.4": {}})
	if diff := cmp.Diff([]File{{"log.2", 2}, {"log.a", 10}, {"log.10", 16}}, files); err != nil || diff != "" {
		t.Fatalf("%v\n%s", err, diff)
	}
	for zxid, first := range map[int64]int{0: 0, 9: 0, 10: 1, 15: 1, 16: 2, 99: 2} {
		if got := From(files, zxid); !slices.Equal(got, files[first:]) {
			t.Errorf("From(%d) = %v", zxid, got)
		}
	}
}
