package chain

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"math/bits"

	"github.com/paddock-zk/paddock/internal/zk/jute"
)

// listing is a directory's names as a reply has them, in blocks that never change. Each name is in the block
// that its hash picks. So after a create or a delete, the next listing shares all blocks but one with this.
type listing [][]byte

// blockSize is about what a TLS record holds. A change to a block takes as long as sending a few.
const blockSize = 16 << 10

var blockSeed = maphash.MakeSeed()

// nameChange is a create or a delete.
type nameChange struct {
	name   string
	exists bool
}

// with returns l after the changes, which leave it with size bytes.
func (l listing) with(changes []nameChange, size int, p *pacer) listing {
	// A first listing is one block, since most are never asked for again.
	if blocks := 1 << bits.Len(uint(size/blockSize)); blocks > 2*len(l) || 2*blocks < len(l) {
		l = l.regroup(blocks, size, p)
	}
	changed := map[int]map[string]bool{}
	for _, c := range changes {
		i := int(maphash.String(blockSeed, c.name) % uint64(len(l)))
		if changed[i] == nil {
			changed[i] = map[string]bool{}
		}
		changed[i][c.name] = c.exists
		p.step(len(c.name))
	}
	next := append(listing(nil), l...)
	for i, exists := range changed {
		next[i] = patchBlock(l[i], exists, p)
	}
	return next
}

func (l listing) regroup(blocks, size int, p *pacer) listing {
	next := make(listing, blocks)
	for i := range next {
		next[i] = make([]byte, 0, size/blocks*9/8)
	}
	for _, block := range l {
		for name := range namesIn(block) {
			i := maphash.Bytes(blockSeed, name) % uint64(blocks)
			next[i] = jute.AppendBuffer(next[i], name)
			p.step(len(name))
		}
	}
	return next
}

func patchBlock(block []byte, exists map[string]bool, p *pacer) []byte {
	room := len(block)
	for name := range exists {
		room += lengthSize + len(name)
	}
	next := make([]byte, 0, room)
	for name := range namesIn(block) {
		if _, isChanged := exists[string(name)]; !isChanged {
			next = jute.AppendBuffer(next, name)
		}
		p.step(len(name))
	}
	for name, isThere := range exists {
		if isThere {
			next = jute.AppendText(next, name)
		}
	}
	return next
}

func namesIn(block []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for rest := block; len(rest) > 0; {
			end := lengthSize + binary.BigEndian.Uint32(rest)
			if !yield(rest[lengthSize:end]) {
				return
			}
			rest = rest[end:]
		}
	}
}
