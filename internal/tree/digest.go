package tree

import (
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"
	"strings"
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
	if isLeftOutOfDigest(path) {
		return
	}
	var crc uint32
	b := append(d.begin(), path...)
	if len(n.Data) <= maxJoinedData {
		b = append(b, n.Data...)
	} else {
		crc, b = crc32.Update(d.sum(0, b), crc32.IEEETable, n.Data), d.begin()
	}
	d.replace(n, d.sum(crc, appendSummed(b, &n.Stat)))
}

// statChanged accounts for a new Pzxid, CVersion or AVersion. A CRC is linear, so each bit that
// has flipped changes it by a term of its own, and the path and data need not be read again.
func (d *digest) statChanged(path string, n *Node, was *Stat) {
	if isLeftOutOfDigest(path) {
		return
	}
	sum := n.Sum
	for flipped := uint64(n.Pzxid ^ was.Pzxid); flipped != 0; flipped &= flipped - 1 {
		sum ^= pzxidTerms[bits.TrailingZeros64(flipped)]
	}
	for flipped := uint64(uint32(n.AVersion^was.AVersion))<<32 | uint64(uint32(n.CVersion^was.CVersion)); flipped != 0; flipped &= flipped - 1 {
		sum ^= versionTerms[bits.TrailingZeros64(flipped)]
	}
	d.replace(n, sum)
}

var (
	pzxidTerms   = termsOf(func(bit uint64) Stat { return Stat{Pzxid: int64(bit)} })
	versionTerms = termsOf(func(bit uint64) Stat { return Stat{CVersion: int32(bit), AVersion: int32(bit >> 32)} })
)

func termsOf(only func(bit uint64) Stat) (terms [64]uint32) {
	crc := func(s Stat) uint32 { return crc32.ChecksumIEEE(appendSummed(nil, &s)) }
	for i := range terms {
		terms[i] = crc(only(1<<i)) ^ crc(Stat{})
	}
	return terms
}

func (d *digest) replace(n *Node, sum uint32) {
	d.remove(n)
	n.Sum, d.total = sum, d.total+uint64(sum)
}

// isLeftOutOfDigest is true where servers may differ.
func isLeftOutOfDigest(path string) bool { return strings.HasPrefix(path, SystemPath+"/") }

// appendSummed appends a Stat in the digest's order.
func appendSummed(b []byte, s *Stat) []byte {
	const size = 60
	b = slices.Grow(b, size)[:len(b)+size]
	fields, order := (*[size]byte)(b[len(b)-size:]), binary.BigEndian
	order.PutUint64(fields[0:], uint64(s.Czxid))
	order.PutUint64(fields[8:], uint64(s.Mzxid))
	order.PutUint64(fields[16:], uint64(s.Pzxid))
	order.PutUint64(fields[24:], uint64(s.Ctime))
	order.PutUint64(fields[32:], uint64(s.Mtime))
	order.PutUint32(fields[40:], uint32(s.Version))
	order.PutUint32(fields[44:], uint32(s.CVersion))
	order.PutUint32(fields[48:], uint32(s.AVersion))
	order.PutUint64(fields[52:], uint64(s.Owner))
	return b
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
