package keeper

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock-zk/paddock/internal/zk/chblock"
)

// Files that are given for a snapshot by mistake.
var (
	ErrJSON   = errors.New("it is JSON, not a snapshot of ClickHouse Keeper")
	ErrApache = errors.New("it is a file of ZooKeeper, not a snapshot of ClickHouse Keeper")
)

const (
	sniffSize = 64
	zstdMagic = "\x28\xb5\x2f\xfd"
	// emptyLastBlock ends a zstd frame that has no checksum.
	emptyLastBlock = "\x01\x00\x00"
	// maxZstdWindow is that of zstd's highest level.
	maxZstdWindow = 128 << 20
	// The method of a compressed block follows its checksum.
	methodAt, lz4Method = 16, 0x82
)

// decompress goes by a snapshot's first bytes, as Keeper does, and not by its name.
func decompress(file *bufio.Reader) (io.ReadCloser, error) {
	switch head, err := file.Peek(sniffSize); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case len(head) == 0:
		return nil, errors.New("it is empty")
	case bytes.HasPrefix(head, []byte(zstdMagic)):
		return newZstdReader(file)
	case len(head) > methodAt && head[methodAt] == lz4Method:
		return io.NopCloser(chblock.NewReader(file, chblock.UsualSize)), nil
	case isJSON(head):
		return nil, ErrJSON
	case bytes.HasPrefix(head, []byte("ZK")):
		return nil, ErrApache
	}
	return nil, errors.New("it begins with neither zstd nor an LZ4 block, so it is damaged, of a later format, or no snapshot of " +
		"ClickHouse Keeper; give a file such as snapshot_100000.bin.zstd, as Keeper wrote it")
}

func newZstdReader(file io.Reader) (io.ReadCloser, error) {
	plain, err := zstd.NewReader(file, zstd.WithDecoderMaxWindow(maxZstdWindow))
	if err != nil {
		return nil, err
	}
	return plain.IOReadCloser(), nil
}

func isJSON(head []byte) bool {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), head) // The last character may be cut.
	return bytes.HasPrefix(bytes.TrimSpace(text), []byte(`{`))
}
