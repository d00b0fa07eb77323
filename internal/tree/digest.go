package tree

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/jute"
)

// maxJoinedData is how much data is worth a copy, to be summed with its path.
const maxJoinedData = 256

// digest is Apache's checksum of a tree: the sum of a CRC for each node.
type digest struct {
	total   uint64
	scratch []byte
}

func (d *digest) remove(n *Node) { d.total -= uint64(n.Sum) }

// contentChanged accounts for a new node, or one with new data.
func (d *digest) contentChanged(path string, n *Node) {
	joined := min(len(n.Data), maxJoinedData)
	n.ContentSum = d.sum(0, append(append(d.begin(), path...), n.Data[:joined]...))
	if joined < len(n.Data) {
		n.ContentSum = crc32.Update(n.ContentSum, crc32.IEEETable, n.Data[joined:])
	}
	d.statChanged(path, n)
}

func (d *digest) statChanged(path string, n *Node) {
	if strings.HasPrefix(path, SystemPath+"/") {
		return // Servers may differ here.
	}
	b := d.begin()
	for _, v := range [...]int64{n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime} {
		b = jute.AppendInt64(b, v)
	}
	for _, v := range [...]int32{n.Version, n.CVersion, n.AVersion} {
		b = jute.AppendInt32(b, v)
	}
	d.remove(n)
	n.Sum = d.sum(n.ContentSum, jute.AppendInt64(b, n.Owner))
	d.total += uint64(n.Sum)
}

// Package crc32 is fast only on whole blocks, and on a run of four or more.
const (
	crcBlock = 16
	crcRun   = 4 * crcBlock
)

// begin returns zeros, to which the caller appends what it passes to sum.
func (d *digest) begin() []byte {
	if d.scratch == nil {
		d.scratch = make([]byte, crcRun, 8*crcRun)
	}
	return d.scratch[:crcRun]
}

// sum is [crc32.Update], padded to whole blocks in front. Zeros leave an empty
// register empty, and to start from crc is to add it to the first four bytes.
func (d *digest) sum(crc uint32, b []byte) uint32 {
	d.scratch = b
	text := b[crcRun:]
	if len(text) < crc32.Size {
		return crc32.Update(crc, crc32.IEEETable, text)
	}
	binary.LittleEndian.PutUint32(text, binary.LittleEndian.Uint32(text)^^crc)
	padded := max(crcRun, (len(text)+crcBlock-1)/crcBlock*crcBlock)
	return crc32.Update(math.MaxUint32, crc32.IEEETable, b[len(b)-padded:])
}
