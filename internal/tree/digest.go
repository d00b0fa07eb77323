package tree

import (
	"hash/crc32"
	"strings"

	"github.com/paddock-zk/paddock/internal/jute"
)

// digest is Apache's checksum of a tree: the sum of a CRC for each node.
type digest struct {
	total   uint64
	scratch []byte
}

func (d *digest) remove(n *Node) { d.total -= uint64(n.sum) }

// contentChanged accounts for a new node, or one with new data.
func (d *digest) contentChanged(path string, n *Node) {
	d.scratch = append(d.scratch[:0], path...)
	n.contentSum = crc32.Update(crc32.ChecksumIEEE(d.scratch), crc32.IEEETable, n.Data)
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
	n.sum = crc32.Update(n.contentSum, crc32.IEEETable, d.scratch)
	d.total += uint64(n.sum)
}
