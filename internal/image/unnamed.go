package image

import (
	"bufio"
	"io"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/snapshot"
)

// ReadUnnamed loads a snapshot that has come without its file's name, and so
// takes its compression and its zxid from its bytes.
func ReadUnnamed(r io.Reader) (*tree.Tree, error) {
	in, compression := bufio.NewReader(r), snapshot.Plain
	switch magic, _ := in.Peek(2); string(magic) { // An error comes again at the next read.
	case "\x1f\x8b":
		compression = snapshot.Gzip
	case "\x82S":
		compression = snapshot.Snappy
	}
	b, trailer, err := buildFrom(in, compression)
	if err != nil {
		return nil, err
	}
	return b.Finish(trailer.Zxid), nil
}
