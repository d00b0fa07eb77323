package port

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/paddock-zk/paddock/internal/zk/chblock"
)

const (
	// wireBuffer is most of what compression costs an idle connection.
	wireBuffer = 4 << 10
	// previewSize has room for a request's header and path, by which its memory and its quota are charged.
	previewSize = 512
	// blockSlack is what a block may hold besides a plain frame: the rest of an xid, and a trailer.
	blockSlack = chblock.SmallSize - maxBuffer
)

var errCrowdedBlock = fmt.Errorf("%w in a compressed block of more than %d bytes that holds other requests too: "+
	"end a block after each request, as ClickHouse does, or turn off use_compression", errRefused, chblock.SmallSize)

// blockReader decompresses a connection's requests.
//
// Invariant: it holds a large block only as part of a request that the budget has made room for. That room is
// at least twice the request, and a connection waits with the block in one form only, compressed or plain. Until
// then it gives only a preview, to size the room by.
type blockReader struct {
	wire      *bufio.Reader
	blocks    *chblock.Reader
	front     [previewSize]byte
	previewed int // Bytes of front, the start of the next block, that have been given already.
	paidFor   int // Bytes of a large request that are yet to be given.
}

func newBlockReader(source io.Reader) *blockReader {
	wire := bufio.NewReaderSize(source, wireBuffer)
	return &blockReader{wire: wire, blocks: chblock.NewReader(wire, chblock.UsualSize)}
}

// Read never returns bytes together with an error. The next call gets the error.
func (b *blockReader) Read(p []byte) (int, error) {
	n, err := b.readOne(p)
	if errors.Is(err, chblock.ErrBadBlock) {
		return 0, fmt.Errorf("%w in a %w: check the client and its network, or turn off use_compression", errRefused, err)
	} else if err != nil {
		return 0, err
	}
	// Each request has its own block, and they must still make a burst.
	for n < len(p) && b.previewed == 0 && b.hasSmallBlock() {
		more, _ := b.blocks.Read(p[n:]) // An error is final, and ends this loop.
		n += more
	}
	b.paidFor = max(b.paidFor-n, 0)
	return n, nil
}

// hasSmallBlock reports whether one can be read with no wait.
func (b *blockReader) hasSmallBlock() bool {
	arrived, _ := b.wire.Peek(b.wire.Buffered())
	if !chblock.BeginsWhole(arrived) {
		return false
	}
	size, err := b.blocks.NextSize()
	return err == nil && size <= chblock.SmallSize
}

func (b *blockReader) readOne(p []byte) (int, error) {
	if b.blocks.Buffered() > 0 {
		return b.blocks.Read(p)
	}
	switch size, err := b.blocks.NextSize(); {
	case err != nil:
		return 0, err
	case size <= chblock.SmallSize || size-b.previewed <= b.paidFor+blockSlack:
		if _, err := io.ReadFull(b.blocks, b.front[:b.previewed]); err != nil {
			return 0, err
		}
		b.previewed = 0
		return b.blocks.Read(p)
	case b.paidFor > 0 || b.previewed == previewSize:
		return 0, errCrowdedBlock
	}
	if _, err := b.blocks.Preview(b.front[:]); err != nil {
		return 0, err
	}
	n := copy(p, b.front[b.previewed:])
	b.previewed += n
	return n, nil
}
