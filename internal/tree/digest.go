package tree

import (
	"hash/crc32"
	"strings"

	"github.com/paddock-zk/paddock/internal/jute"
)

const maxJoinedData = 256

// digest is Apache's checksum of a tree: the sum of a CRC for each node.
type digest struct {
	total   uint64
	scratch []byte
}

func (d *digest) remove(n *Node) { d.total -= uint64(n.Sum) }

// contentChanged accounts for a new node, or one with new data.
func (d *digest) contentChanged(path string, n *Node) {
	// CRC is several times as fast on one run of 64 bytes or more.
	joined := min(len(n.Data), maxJoinedData)
	d.scratch = append(append(d.scratch[:0], path...), n.Data[:joined]...)
	if n.ContentSum = crc32.ChecksumIEEE(d.scratch); joined < len(n.Data) {
		n.ContentSum = crc32.Update(n.ContentSum, crc32.IEEETable, n.Data[joined:])
	}
	d.statChanged(path, n)
}

func (d *digest) statChanged(path string, n *Node) {
	if strings.HasPrefix(path, SystemPath+"/") {
		return // Servers may differ here.
	}
	b := d.scratch[:0]
	for _, v := range [...]int64{n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime} {
		b = jute.AppendInt64(b, v)
	}
	for _, v := range [...]int32{n.Version, n.CVersion, n.AVersion} {
		b = jute.AppendInt32(b, v)
	}
	d.scratch = jute.AppendInt64(b, n.Owner)
	d.remove(n)
	n.Sum = crc32.Update(n.ContentSum, crc32.IEEETable, d.scratch)
	d.total += uint64(n.Sum)
}
