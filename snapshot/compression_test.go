package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/jute"
)

func TestSnappyBlockMustExpandToTheSizeThatItDeclares(t *testing.T) {
	const size = 1000
	encoded := snappy.Encode(nil, make([]byte, size))[len(binary.AppendUvarint(nil, size)):]
	for _, declared := range []uint64{size, size - 1, size + 1, 1 << 30} {
		testkit.CheckAllocations(t, len(encoded))
		file := jute.AppendBuffer([]byte(xerialHeader), append(binary.AppendUvarint(nil, declared), encoded...))
		plain, err := expand(Snappy, file)
		if declared == size && (err != nil || len(plain) != size) || declared != size && (!errors.Is(err, errXerial) || len(plain) > 0) {
			t.Errorf("a block that declares %d bytes gave %d, and %v", declared, len(plain), err)
		}
	}
}

// Gzip declares its size last, so only a reader that goes on to the end can tell.
func TestGzipSnapshotLargerThanItDeclaresIsRefused(t *testing.T) {
	file := sample().encode(t, Gzip)
	file = binary.LittleEndian.AppendUint32(slices.Clip(file[:len(file)-4]), 10)
	if _, err := read(bytes.NewReader(file), Gzip); err == nil {
		t.Error("it was read")
	}
}

func expand(c Compression, file []byte) ([]byte, error) {
	r, err := c.NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}
