package agestore

import (
	"errors"
	"io"
	"sync"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// After its header, an age file is chunks that each end in a tag. There is at least one.
const (
	chunkSize = 64 << 10
	tagSize   = 16
)

// upload is the ciphertext of a body. It is encrypted only as far as it is read, so retrying
// a large snapshot against a store that is down costs next to nothing.
type upload struct {
	size int64

	mu        sync.Mutex
	spool     vfs.File
	end       *io.OffsetWriter // Appends to spool.
	plain     io.Reader
	left      int64 // The bytes of plain that are not yet read.
	encrypter io.WriteCloser
	finished  bool
	err       error
}

func (s *Store) newUpload(body io.ReaderAt, size int64) (*upload, error) {
	spool, err := vfs.Spool(vfs.SpoolDir(s.config.SpoolDir))
	if err != nil {
		return nil, err
	}
	u := &upload{spool: spool, end: io.NewOffsetWriter(spool, 0), plain: io.NewSectionReader(body, 0, size), left: size}
	var headerSize int64
	if u.encrypter, err = s.encrypt(u.end); err == nil {
		headerSize, err = u.spooled()
	}
	if err != nil {
		spool.Close()
		return nil, err
	}
	u.size = headerSize + size + tagSize*max(1, (size+chunkSize-1)/chunkSize)
	return u, nil
}

func (u *upload) ReadAt(p []byte, offset int64) (int, error) {
	if err := u.encryptUntil(offset + int64(len(p))); err != nil {
		return 0, err
	}
	return u.spool.ReadAt(p, offset)
}

func (u *upload) encryptUntil(end int64) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	for u.err == nil && !u.finished {
		if spooled, err := u.spooled(); err != nil || spooled >= end {
			return err
		}
		u.err = u.encryptChunk()
	}
	return u.err
}

func (u *upload) encryptChunk() error {
	n, err := io.CopyN(u.encrypter, u.plain, min(u.left, chunkSize))
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	u.left -= n
	if err != nil || u.left > 0 {
		return err
	}
	u.finished = true
	return u.encrypter.Close()
}

func (u *upload) spooled() (int64, error) { return u.end.Seek(0, io.SeekCurrent) }
