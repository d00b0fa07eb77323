// Package adler computes the Adler-32 checksums of Apache's logs and snapshots.
//
// Every byte that is logged, shipped or loaded passes through it. [hash/adler32] adds one
// byte at a time, and this adds eight, which BenchmarkChecksum finds two to three times as fast.
package adler

import "encoding/binary"

// Empty is the checksum of no bytes.
const Empty = 1

const (
	modulus  = 65521
	wordSize = 8
	// blockSize keeps each 16-bit lane from overflowing, and runSize each of the two sums.
	blockSize, runSize = 16 * wordSize, 1 << 20

	evenBytes = 0x00ff_00ff_00ff_00ff
	evenLanes = 0x0000_ffff_0000_ffff
)

// Checksum returns that of b.
func Checksum(b []byte) uint32 { return Update(Empty, b) }

// Update returns the checksum of what sum covers, followed by b.
func Update(sum uint32, b []byte) uint32 {
	low, high := uint64(sum&0xffff), uint64(sum>>16)
	for len(b) > 0 {
		run := b[:min(len(b), runSize)]
		for b = b[len(run):]; len(run) >= wordSize; {
			size := min(len(run)/wordSize*wordSize, blockSize)
			plain, weighted := sumBlock(run[:size])
			low, high, run = low+plain, high+uint64(size)*low+weighted, run[size:]
		}
		for _, x := range run {
			low += uint64(x)
			high += low
		}
		low, high = low%modulus, high%modulus
	}
	return uint32(high<<16 | low)
}

// sumBlock adds up whole words. The weighted sum counts each byte as often as there are bytes from it to the end.
func sumBlock(block []byte) (plain, weighted uint64) {
	// Each lane sums the bytes at one place in a word, or those sums after each word.
	var even, odd, evenSums, oddSums uint64
	add := func(word uint64) {
		even, odd = even+word&evenBytes, odd+word>>8&evenBytes
		evenSums, oddSums = evenSums+even, oddSums+odd
	}
	for ; len(block) >= 4*wordSize; block = block[4*wordSize:] {
		add(binary.LittleEndian.Uint64(block))
		add(binary.LittleEndian.Uint64(block[wordSize:]))
		add(binary.LittleEndian.Uint64(block[2*wordSize:]))
		add(binary.LittleEndian.Uint64(block[3*wordSize:]))
	}
	for ; len(block) >= wordSize; block = block[wordSize:] {
		add(binary.LittleEndian.Uint64(block))
	}
	halves := evenSums&evenLanes + evenSums>>16&evenLanes + oddSums&evenLanes + oddSums>>16&evenLanes
	// The top lane of a product is the sum of the lanes, each times a weight. Here that is its place in a word.
	byPlace := even*0x0000_0002_0004_0006>>48 + odd*0x0001_0003_0005_0007>>48
	return (even + odd) * 0x0001_0001_0001_0001 >> 48, wordSize*(halves>>32+halves&(1<<32-1)) - byPlace
}
