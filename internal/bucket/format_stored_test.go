package bucket

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/objectstore/dirstore"
	"github.com/paddock-zk/paddock/objectstore/storetest"
)

func TestStoredFrameIsZstdWithAChecksum(t *testing.T) {
	decoder, err := zstd.NewReader(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer decoder.Close()
	for _, size := range []int{1, maxZstdBlock - 1, maxZstdBlock, maxZstdBlock + 1, 3 * maxZstdBlock} {
		plain := storetest.Random(size)
		var object joined
		var frame bytes.Buffer
		if err := appendStoredFrames(&object, io.NewSectionReader(bytes.NewReader(plain), 0, int64(size)), &frame); err != nil {
			t.Fatal(err)
		}
		if err := iotest.TestReader(io.NewSectionReader(&object, 0, object.size), frame.Bytes()); err != nil {
			t.Errorf("%d bytes: the object is not what was hashed: %.200v", size, err)
		}
		if got, err := decoder.DecodeAll(frame.Bytes(), nil); err != nil || !bytes.Equal(got, plain) {
			t.Errorf("%d bytes came back as %d: %v", size, len(got), err)
		}
		frame.Bytes()[frame.Len()-5] ^= 1
		if _, err := decoder.DecodeAll(frame.Bytes(), nil); !errors.Is(err, zstd.ErrCRCMismatch) {
			t.Errorf("%d bytes: a flipped bit gave %v", size, err)
		}
	}
}

func TestLogThatShrinksUnderAnUploadIsAnError(t *testing.T) {
	var object joined
	object.add(bytes.NewReader([]byte("short")), 0, 6)
	object.addBytes([]byte("more"))
	if _, err := io.ReadAll(io.NewSectionReader(&object, 0, object.size)); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
}

func TestStoreSaysThatALogWasCutShort(t *testing.T) {
	const size = 3 * maxZstdBlock
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	var object joined
	if err := errors.Join(log.Truncate(size), appendStoredFrames(&object, io.NewSectionReader(log, 0, size), io.Discard), log.Truncate(size-1)); err != nil {
		t.Fatal(err)
	}
	if err := dirstore.Open(t.TempDir()).Put(t.Context(), "segment", &object, object.size); !errors.Is(err, errLogChanged) {
		t.Errorf("got %v", err)
	}
}
