// Package chblock reads and writes ClickHouse's compressed blocks, which carry a
// compressed connection to Keeper, and those of its snapshots that are not one zstd stream.
//
//	checksum (16) | method (1) | stored size (4) | plain size (4) | data
//
// Numbers are little-endian. The checksum, CityHash128 as of version 1.0.2, and
// the stored size both cover everything from the method on.
package chblock

import (
	"encoding/binary"
	"sync"

	"github.com/go-faster/city"
)

// UsualSize is the most that ClickHouse puts into a block for Keeper, before compression.
const UsualSize = 1 << 20

const (
	methodAt     = 16
	storedSizeAt = 17
	plainSizeAt  = 21
	headerSize   = 25

	methodNone = 0x02
	methodLZ4  = 0x82
	methodZstd = 0x90
)

// BeginsWhole reports whether stream begins with all of a block.
func BeginsWhole(stream []byte) bool {
	return len(stream) >= headerSize && int64(len(stream)-methodAt) >= int64(binary.LittleEndian.Uint32(stream[storedSizeAt:]))
}

func checksum(block []byte) (sum [methodAt]byte) {
	hash := city.CH128(block[methodAt:])
	binary.LittleEndian.PutUint64(sum[:], hash.Low)
	binary.LittleEndian.PutUint64(sum[8:], hash.High)
	return sum
}

// SmallSize is the most that a block may hold and still be read with pooled buffers.
const SmallSize = 80 << 10

// pooledSize fits a small block that does not compress.
const pooledSize = SmallSize + 1<<10

// buffers are shared, so that a stream holds none between blocks.
var buffers = sync.Pool{New: func() any { return new(make([]byte, pooledSize)) }}

// borrow gives a larger block exactly its size, so that callers can account for it.
func borrow(size int) *[]byte {
	if size > pooledSize {
		return new(make([]byte, size))
	}
	buffer := buffers.Get().(*[]byte)
	*buffer = (*buffer)[:size]
	return buffer
}

func giveBack(buffer *[]byte) {
	if cap(*buffer) == pooledSize {
		buffers.Put(buffer)
	}
}
