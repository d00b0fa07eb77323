package chblock

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// sample is the string repeat('paddock ', 15) as a column file holds it.
var sample = "\x78" + strings.Repeat("paddock ", 15)

// fromClickHouse has the column files that ClickHouse 26.7 wrote for sample.
var fromClickHouse = map[string]string{
	"LZ4":  "99ab49eb51072dc5ac6116ca52b48f91821c000000790000009f78706164646f636b2008005850646f636b20",
	"ZSTD": "c370ec65423ce19c77b29bf1e225585790220000007900000028b52ffd20798500004878706164646f636b2001006d693902",
	"NONE": "7e6e2682c6a31928191a44e55228331c028200000079000000" + hex.EncodeToString([]byte(sample)),
}

func blockOf(codec string) []byte {
	block, _ := hex.DecodeString(fromClickHouse[codec])
	return block
}

func readAll(stream []byte, maxSize int) ([]byte, error) {
	return io.ReadAll(NewReader(bytes.NewReader(stream), maxSize))
}

func TestReadsWhatClickHouseWrote(t *testing.T) {
	for codec := range fromClickHouse {
		if got, err := readAll(blockOf(codec), len(sample)); err != nil || string(got) != sample {
			t.Errorf("%s gave %q (%v)", codec, got, err)
		}
	}
}

func TestReadsWhatItWrote(t *testing.T) {
	noise := make([]byte, 3*UsualSize/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, content := range [][]byte{noise, bytes.Repeat([]byte(sample), len(noise)/len(sample)+1)} {
		for _, maxSize := range []int{7, 64 << 10, UsualSize} {
			for _, size := range []int{0, 1, maxSize, maxSize + 1, 3 * maxSize / 2} {
				var stream bytes.Buffer
				if n, err := NewWriter(&stream, maxSize).Write(content[:size]); n != size || err != nil {
					t.Fatalf("wrote %d of %d bytes (%v)", n, size, err)
				}
				if err := iotest.TestReader(NewReader(iotest.HalfReader(&stream), maxSize), content[:size]); err != nil {
					t.Fatalf("%d bytes in blocks of %d: %.200v", size, maxSize, err)
				}
			}
		}
	}
}

func TestNoDamagedOrShortBlockIsRead(t *testing.T) {
	for codec := range fromClickHouse {
		for at := range blockOf(codec) {
			block := blockOf(codec)
			if _, err := readAll(block[:at], UsualSize); at > 0 && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("%s cut at %d: %v", codec, at, err)
			}
			block[at] ^= 4
			if got, err := readAll(block, UsualSize); err == nil || len(got) > 0 {
				t.Errorf("%s damaged at %d gave %q (%v)", codec, at, got, err)
			}
		}
	}
}

func TestARefusalNamesThePlaceAndTheCause(t *testing.T) {
	for cause, spoil := range map[string]func(block []byte){
		"checksum":              func(b []byte) { b[0]++ },
		"method, 0x91":          func(b []byte) { seal(b, 0x91, len(sample)) },
		"limit is 200":          func(b []byte) { seal(b, b[methodAt], 1<<30) },
		"compressed form":       func(b []byte) { binary.LittleEndian.PutUint32(b[storedSizeAt:], 1<<30) },
		"the 120 bytes that it": func(b []byte) { seal(b, b[methodAt], 120) },
		"the 122 bytes that it": func(b []byte) { seal(b, b[methodAt], 122) },
	} {
		for codec := range fromClickHouse {
			block := blockOf(codec)
			spoil(block)
			_, err := readAll(append(blockOf("LZ4"), block...), 200)
			if !errors.Is(err, ErrBadBlock) || !strings.Contains(err.Error(), cause) || !strings.Contains(err.Error(), "at byte 44") {
				t.Errorf("%s, with %q expected: %v", codec, cause, err)
			}
		}
	}
}

func TestPreviewReadsLittleAndTakesNothingAway(t *testing.T) {
	noise := make([]byte, UsualSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, content := range [][]byte{noise, make([]byte, UsualSize), slices.Concat([]byte(sample), noise[len(sample):]), []byte(sample)} {
		block := Append(nil, content)
		stream, front := bytes.NewReader(block), make([]byte, 512)
		r := NewReader(stream, UsualSize)
		if n, err := r.Preview(front); err != nil || !bytes.Equal(front[:n], content[:min(len(content), 512)]) {
			t.Errorf("the preview is %x (%v)", front[:n], err)
		}
		if read := len(block) - stream.Len(); read > 5<<10 {
			t.Errorf("the preview read %d bytes", read)
		}
		if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, content) {
			t.Errorf("then came %d bytes of %d (%v)", len(got), len(content), err)
		}
	}
}

// FuzzCompressedBlocks also seals its input, since no mutation would pass the checksum.
func FuzzCompressedBlocks(f *testing.F) {
	for codec := range fromClickHouse {
		f.Add(blockOf(codec))
	}
	f.Fuzz(func(t *testing.T, stream []byte) {
		const maxSize = 4096
		testkit.CheckAllocations(t, len(stream))
		_, _ = readAll(stream, maxSize)
		if len(stream) < headerSize {
			return
		}
		block, size := bytes.Clone(stream), int(binary.LittleEndian.Uint16(stream[plainSizeAt:]))
		seal(block, block[methodAt], size)
		got, err := readAll(block, maxSize)
		if err == nil && (len(got) != size || size > maxSize) || err != nil && len(got) > 0 {
			t.Fatalf("a block of %d bytes gave %d (%v)", size, len(got), err)
		}
		front := make([]byte, 1+int(stream[0]))
		n, previewErr := NewReader(bytes.NewReader(block), maxSize).Preview(front)
		if err == nil && block[methodAt] == methodLZ4 && !bytes.Equal(front[:n], got[:min(size, len(front))]) {
			t.Fatalf("the preview of %x is %x (%v)", got, front[:n], previewErr)
		}
	})
}
