package snapshot

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/paddock-zk/paddock/internal/zk/adler"
	"github.com/paddock-zk/paddock/internal/zk/jute"
)

var errNegative = errors.New("a field has a negative length")

// Read reads a snapshot to its end, calling onHeader and then onNode for each
// node, whose Data is valid until that returns. An error, onNode's included,
// names the offset in the uncompressed bytes.
func Read(r io.Reader, c Compression, onHeader func(Header), onNode func(Node) error) (Trailer, error) {
	plain, err := c.NewReader(r)
	if errors.Is(err, io.EOF) { // An empty file, which must not pass for a clean end.
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return Trailer{}, fmt.Errorf("%w at byte 0", err)
	}
	d := decoder{source: bufio.NewReaderSize(plain, bufferSize), sum: adler.Empty}
	if string(d.fixed(len(magic)).Rest()) != magic {
		d.fail(errors.New("the header is not a snapshot's"))
	}
	d.fixed(12) // Version and dbid, which Apache ignores too.
	d.body(onHeader, onNode)
	d.seal()
	trailer := d.trailer()
	return trailer, d.err
}

// ReadBody reads what [WriteBody] wrote, and not a byte more.
func ReadBody(r *bufio.Reader, onHeader func(Header), onNode func(Node) error) error {
	d := decoder{source: r, sum: adler.Empty}
	d.body(onHeader, onNode)
	d.consume()
	return d.err
}

// decoder returns zero values after its first error. It reads in the source's own
// buffer, and sums a buffer's worth at a time.
type decoder struct {
	source  *bufio.Reader
	sum     uint32
	window  []byte // What the source has buffered.
	used    int    // How much of window has been read.
	offset  int64
	scratch []byte // For a field that goes past the window.
	err     error
}

func (d *decoder) fail(err error) {
	if d.err == nil && err != nil {
		d.err = fmt.Errorf("%w at byte %d", err, d.offset)
	}
}

// consume brings the source and the sum up to what has been read.
func (d *decoder) consume() {
	d.sum = adler.Update(d.sum, d.window[:d.used])
	_, _ = d.source.Discard(d.used) // They are buffered.
	d.window, d.used = nil, 0
}

// read returns n bytes, which are valid until the next read.
func (d *decoder) read(n int) []byte {
	if d.err == nil && uint(n) <= uint(len(d.window)-d.used) {
		d.used, d.offset = d.used+n, d.offset+int64(n)
		return d.window[d.used-n : d.used : d.used]
	}
	if n < 0 {
		d.fail(errNegative)
	}
	if d.err != nil {
		return nil
	}
	var err error
	d.consume()
	d.scratch, err = jute.ReadField(d.source, d.scratch, n)
	d.fail(err)
	d.sum = adler.Update(d.sum, d.scratch)
	d.offset += int64(len(d.scratch))
	d.window, _ = d.source.Peek(d.source.Buffered()) // They are buffered.
	return d.scratch
}

func (d *decoder) fixed(n int) *jute.Reader { return jute.NewReader(d.read(n)) }

func (d *decoder) length() int { return int(d.fixed(4).Int32()) }

func (d *decoder) text() string {
	if n := d.length(); n != -1 {
		return string(d.read(n))
	}
	return ""
}

func (d *decoder) body(onHeader func(Header), onNode func(Node) error) {
	if header := d.header(); d.err == nil {
		onHeader(header)
	}
	for path := d.text(); d.err == nil && path != endOfNodes; path = d.text() {
		if node := d.node(path); d.err == nil {
			d.fail(onNode(node))
		}
	}
}

func (d *decoder) header() Header {
	h := Header{Sessions: map[int64]int32{}, ACLs: map[int64][]ACL{}}
	for n := d.length(); n > 0 && d.err == nil; n-- {
		r := d.fixed(12)
		id := r.Int64()
		h.Sessions[id] = r.Int32()
	}
	for n := d.length(); n > 0 && d.err == nil; n-- {
		id := d.fixed(8).Int64()
		var list []ACL
		for entries := d.length(); entries > 0 && d.err == nil; entries-- {
			list = append(list, ACL{d.fixed(4).Int32(), d.text(), d.text()})
		}
		h.ACLs[id] = list
	}
	d.fail(h.takeVerifiers())
	return h
}

func (d *decoder) node(path string) Node {
	const aclAndStatSize = 68
	size := d.length()
	if size < -1 {
		d.fail(errNegative)
	}
	var data []byte
	rest := d.read(max(size, 0) + aclAndStatSize)
	if size >= 0 && d.err == nil {
		data, rest = rest[:size:size], rest[size:]
	}
	r := jute.NewReader(rest)
	return Node{path, data, r.Int64(), Stat{
		r.Int64(), r.Int64(), r.Int64(), r.Int64(), r.Int32(), r.Int32(), r.Int32(), r.Int64(), r.Int64(),
	}}
}

func (d *decoder) seal() {
	d.consume()
	want := int64(d.sum)
	if d.fixed(8).Int64() != want || d.text() != endOfNodes {
		d.fail(errors.New("the checksum does not match"))
	}
}

// left returns how many bytes remain, up to limit.
func (d *decoder) left(limit int) int {
	d.consume()
	rest, err := d.source.Peek(limit)
	if err != io.EOF {
		d.fail(err)
	}
	return len(rest)
}

// trailer reads the two optional blocks. Nothing marks them but their sizes.
func (d *decoder) trailer() (t Trailer) {
	const zxidBlockSize = 21
	if d.left(zxidBlockSize+1) > zxidBlockSize {
		t.Zxid = d.fixed(8).Int64()
		if version := d.fixed(4).Int32(); version < digestVersion {
			d.text()
		} else {
			t.Digest, t.HasDigest = uint64(d.fixed(8).Int64()), version == digestVersion
		}
		d.seal()
	}
	if d.left(1) > 0 {
		if zxid := d.fixed(8).Int64(); !t.HasDigest {
			t.Zxid = zxid
		}
		d.seal()
	}
	if d.left(1) > 0 {
		d.fail(errors.New("bytes follow the last seal"))
	}
	return t
}
