package shell

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	// spoolMemory is the most that a spool keeps in memory. One that stays below it needs no file.
	spoolMemory = 2 << 20
	bufferSize  = 64 << 10
	lengthSize  = 4 // Of a frame.
)

// spool holds bytes that must all be there before any is used. Its file is in
// TMPDIR, and has no name, so nothing is left however the command ends.
type spool struct {
	file   *os.File
	inFile int64
	tail   []byte
}

func (s *spool) Write(p []byte) (int, error) {
	if len(s.tail)+len(p) <= spoolMemory {
		s.tail = append(s.tail, p...)
		return len(p), nil
	}
	if err := s.store(s.tail); err != nil {
		return 0, err
	}
	s.tail = s.tail[:0]
	return len(p), s.store(p)
}

func (s *spool) store(p []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "paddock-spool-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	if err == nil {
		_, err = s.file.Write(p)
	}
	if err != nil {
		return failf(1, "%w; set TMPDIR to a writable directory with room for the subtree twice", err)
	}
	s.inFile += int64(len(p))
	return nil
}

func (s *spool) size() int64 { return s.inFile + int64(len(s.tail)) }

// from reads what was written, from an offset on.
func (s *spool) from(offset int64) io.Reader {
	if offset >= s.inFile {
		return bytes.NewReader(s.tail[offset-s.inFile:])
	}
	return io.MultiReader(io.NewSectionReader(s.file, offset, s.inFile-offset), bytes.NewReader(s.tail))
}

func (s *spool) close() {
	if s.file != nil {
		s.file.Close()
	}
	*s = spool{}
}

// requestSpool is a list of requests, each with a number that is its user's to give.
type requestSpool struct {
	spool
	count int
	frame []byte
	// lastSize is what the request that was last read takes of the spool.
	lastSize int64
}

func (s *requestSpool) add(req proto.Request, number int32) error {
	req.Xid = number
	s.frame = req.AppendFrame(s.frame[:0])
	s.count++
	_, err := s.Write(s.frame)
	return err
}

// each passes on the requests in order. They are the caller's to keep.
func (s *requestSpool) each(use func(req proto.Request, number int32) error) error {
	in := bufio.NewReaderSize(s.from(0), bufferSize)
	for range s.count {
		if err := s.readOne(in, use); err != nil {
			return err
		}
	}
	return nil
}

func (s *requestSpool) readOne(in io.Reader, use func(req proto.Request, number int32) error) (err error) {
	var req proto.Request
	if s.frame, err = jute.ReadField(in, s.frame, lengthSize); err == nil {
		s.frame, err = jute.ReadField(in, s.frame, int(binary.BigEndian.Uint32(s.frame)))
	}
	if err == nil {
		err = req.Decode(s.frame)
	}
	if err != nil {
		return fmt.Errorf("read a temporary file: %w", err)
	}
	s.lastSize = int64(lengthSize + len(s.frame))
	number := req.Xid
	req.Xid = 0
	return use(req, number)
}
