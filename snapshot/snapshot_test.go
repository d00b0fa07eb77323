package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/snappy/xerial"
)

const digestBlockSize, zxidBlockSize = 33, 21

var (
	compressions = []Compression{Plain, Gzip, Snappy}
	namesOffset  = regexp.MustCompile(` at byte \d+$`)
)

type contents struct {
	Header  Header
	Nodes   []Node
	Trailer Trailer
}

func sample() contents {
	return contents{
		Header{map[int64]int32{-5: 4000, 7: 6000}, map[int64][]ACL{1: {{1, "ip", "::1"}, {31, "digest", "a:b"}}}, map[int64]string{-5: "\x01\xff"}},
		[]Node{{"", []byte{}, OpenACL, Stat{}}, {"/é", nil, 1, Stat{1, 2, 3, 4, 5, 6, 7, 8, 9}}},
		Trailer{Zxid: 9, Digest: 1 << 63, HasDigest: true},
	}
}

// largeSample fills several buffers and snappy blocks.
func largeSample() contents {
	s, noise := sample(), rand.NewChaCha8([32]byte{})
	for i, size := range []int{200_000, 1, 70_000} {
		data := make([]byte, size)
		_, _ = noise.Read(data[:size/2])
		s.Nodes = append(s.Nodes, Node{Path: fmt.Sprint("/", i), Data: data})
	}
	return s
}

func (s contents) write(w io.Writer, c Compression) error {
	return Write(w, c, s.Header, slices.Values(s.Nodes), s.Trailer)
}

func (s contents) encode(t *testing.T, c Compression) []byte {
	t.Helper()
	var file bytes.Buffer
	if err := s.write(&file, c); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func read(r io.Reader, c Compression) (s contents, err error) {
	s.Trailer, err = Read(r, c, func(h Header) { s.Header = h }, func(n Node) error {
		n.Data = bytes.Clone(n.Data)
		s.Nodes = append(s.Nodes, n)
		return nil
	})
	return s, err
}

func TestRoundTrip(t *testing.T) {
	noDigest := sample()
	noDigest.Trailer = Trailer{Zxid: 9}
	for _, c := range compressions {
		for i, want := range []contents{sample(), largeSample(), noDigest} {
			got, err := read(iotest.HalfReader(bytes.NewReader(want.encode(t, c))), c)
			if err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%q, sample %d: %v, or it differs", c, i, err)
			}
		}
	}
}

func TestAnotherDecoderReadsOurSnappyFraming(t *testing.T) {
	got, err := xerial.Decode(largeSample().encode(t, Snappy))
	if err != nil || !bytes.Equal(got, largeSample().encode(t, Plain)) {
		t.Errorf("%d bytes, %v", len(got), err)
	}
}

func TestASnapshotCutAtAnyByteFailsUnlessItIsAnOlderForm(t *testing.T) {
	for _, c := range compressions {
		file, older := sample().encode(t, c), map[int]Trailer{}
		if c == Plain {
			older[len(file)-zxidBlockSize] = sample().Trailer
			older[len(file)-zxidBlockSize-digestBlockSize] = Trailer{}
		}
		for n := range file {
			got, err := read(bytes.NewReader(file[:n]), c)
			if want, ok := older[n]; ok {
				if err != nil || got.Trailer != want {
					t.Errorf("the older form of %d bytes: %+v, %v", n, got.Trailer, err)
				}
			} else if err == nil || errors.Is(err, io.EOF) || !namesOffset.MatchString(err.Error()) {
				t.Errorf("%q cut at %d of %d: %v", c, n, len(file), err)
			}
		}
	}
}

func TestAFlippedByteFailsWithAnOffsetAndCostsLittleMemory(t *testing.T) {
	for _, c := range compressions {
		file := sample().encode(t, c)
		for _, mask := range []byte{0x7f, 0x80} {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			for at := range file {
				file[at] ^= mask
				got, err := read(bytes.NewReader(file), c)
				file[at] ^= mask
				// Both compressions have bytes that do not bear on the contents.
				harmless := err == nil && c != Plain && reflect.DeepEqual(got, sample())
				if !harmless && (err == nil || !namesOffset.MatchString(err.Error())) {
					t.Errorf("%q, byte %d ^ %#x: %v", c, at, mask, err)
				}
			}
			runtime.ReadMemStats(&after)
			if mean := (after.TotalAlloc - before.TotalAlloc) / uint64(len(file)); mean > 1<<20 {
				t.Errorf("%q: a read took %d bytes on average", c, mean)
			}
		}
	}
}

func TestReadErrorsNameCauseAndOffset(t *testing.T) {
	file := sample().encode(t, Plain)
	hugeBlock := xerialHeader + "\x00\x00\x00\x05\xff\xff\xff\xff\x07"
	for _, test := range []struct {
		c      Compression
		source io.Reader
		want   string
	}{
		{Plain, strings.NewReader("ZKLG, a log"), "the header is not a snapshot's at byte 4"},
		{Plain, bytes.NewReader(append(slices.Clone(file), 0)), fmt.Sprint("bytes follow the last seal at byte ", len(file))},
		{Plain, io.MultiReader(bytes.NewReader(file), iotest.ErrReader(errors.New("bad disk"))), fmt.Sprint("bad disk at byte ", len(file))},
		{Snappy, strings.NewReader(hugeBlock), "the snappy stream is damaged at byte 0"},
		{"zip", bytes.NewReader(file), `unknown snapshot compression "zip" at byte 0`},
	} {
		if _, err := read(test.source, test.c); err == nil || err.Error() != test.want {
			t.Errorf("got %v, want %s", err, test.want)
		}
	}
}

func TestAnErrorFromOnNodeStopsTheRead(t *testing.T) {
	refused, calls := errors.New("refused"), 0
	_, err := Read(bytes.NewReader(sample().encode(t, Plain)), Plain, func(Header) {}, func(Node) error {
		calls++
		return refused
	})
	if !errors.Is(err, refused) || calls != 1 || !namesOffset.MatchString(err.Error()) {
		t.Errorf("%v after %d calls", err, calls)
	}
}

// fullDisk takes this many bytes, and then fails.
type fullDisk int

func (room *fullDisk) Write(p []byte) (int, error) {
	*room -= fullDisk(len(p))
	if *room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestWriteReportsAFullDisk(t *testing.T) {
	s := largeSample()
	for _, c := range compressions {
		size := len(s.encode(t, c))
		for _, room := range []int{0, size / 2, size - 1} {
			if err := s.write(new(fullDisk(room)), c); !errors.Is(err, io.ErrShortWrite) {
				t.Errorf("%q, room for %d of %d bytes: %v", c, room, size, err)
			}
		}
	}
}

func TestWriteRefusesARootThatWouldEndTheNodes(t *testing.T) {
	s := sample()
	s.Nodes[0].Path = "/"
	if err := s.write(io.Discard, Plain); err == nil {
		t.Error("wrote a snapshot that cannot be read")
	}
}

func TestListAndLooksFinished(t *testing.T) {
	whole := sample().encode(t, Plain)
	dir := fstest.MapFS{
		Name(1, Plain): {Data: whole}, Name(2, Plain): {Data: whole[:len(whole)-1]}, Name(3, Plain): {},
		Name(10, Gzip): {Data: sample().encode(t, Gzip)}, Name(16, Snappy): {Data: sample().encode(t, Snappy)},
		"snapshot.5.tmp": {}, "log.1": {},
	}
	files, err := List(dir)
	var got []string
	for _, file := range files {
		finished, err := file.LooksFinished(dir)
		got = append(got, fmt.Sprintf("%s %d %q %t %v", file.Name, file.Zxid, file.Compression(), finished, err))
	}
	want := []string{
		`snapshot.1 1 "" true <nil>`, `snapshot.2 2 "" false <nil>`, `snapshot.3 3 "" false <nil>`,
		`snapshot.a.gz 10 "gz" true <nil>`, `snapshot.10.snappy 16 "snappy" true <nil>`,
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}
