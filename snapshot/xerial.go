package snapshot

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/klauspost/compress/snappy"

	"github.com/paddock-zk/paddock/internal/zk/jute"
)

// Apache's snappy files use snappy-java's framing: a header, then blocks, each
// led by its length. Go's libraries read that framing only from whole buffers,
// and a snapshot can be as large as memory.
const (
	xerialMagic     = "\x82SNAPPY\x00"
	xerialHeader    = xerialMagic + "\x00\x00\x00\x01\x00\x00\x00\x01"
	xerialBlockSize = 32 << 10
)

var errXerial = errors.New("the snappy stream is damaged")

type xerialWriter struct {
	w            io.Writer
	block, frame []byte
}

func (x *xerialWriter) Write(p []byte) (int, error) {
	for plain := range slices.Chunk(p, xerialBlockSize) {
		x.block = snappy.Encode(x.block[:cap(x.block)], plain)
		x.frame = jute.AppendBuffer(x.frame[:0], x.block)
		if _, err := x.w.Write(x.frame); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

type xerialReader struct {
	r                    io.Reader
	block, plain, unread []byte
}

func newXerialReader(r io.Reader) (io.Reader, error) {
	header, err := jute.ReadField(r, nil, len(xerialHeader))
	if err == nil && string(header[:len(xerialMagic)]) != xerialMagic {
		err = errXerial
	}
	return &xerialReader{r: r}, err
}

func (x *xerialReader) Read(p []byte) (int, error) {
	for len(x.unread) == 0 {
		if err := x.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, x.unread)
	x.unread = x.unread[n:]
	return n, nil
}

func (x *xerialReader) nextBlock() (err error) {
	var length uint32
	if err := binary.Read(x.r, binary.BigEndian, &length); err != nil {
		return err
	}
	if x.block, err = jute.ReadField(x.r, x.block, int(length)); err != nil {
		return err
	}
	if size, err := snappy.DecodedLen(x.block); err != nil || size > xerialBlockSize {
		return errXerial
	}
	if x.plain, err = snappy.Decode(x.plain[:cap(x.plain)], x.block); err != nil {
		return errXerial
	}
	x.unread = x.plain
	return nil
}
