package adler

import (
	"bytes"
	"fmt"
	"hash/adler32"
	"math/rand/v2"
	"testing"
)

func TestChecksumsAreTheStandardLibrarysAtEverySizeAndSplit(t *testing.T) {
	random := make([]byte, 2*runSize+blockSize+3)
	_, _ = rand.NewChaCha8([32]byte{}).Read(random)
	sizes := []int{runSize - 1, runSize, runSize + 1, len(random)}
	for size := range 3 * blockSize {
		sizes = append(sizes, size)
	}
	for _, text := range [][]byte{random, bytes.Repeat([]byte{0xff}, len(random))} {
		for _, size := range sizes {
			want := adler32.Checksum(text[:size])
			if whole, split := Checksum(text[:size]), Update(Checksum(text[:size/3]), text[size/3:size]); whole != want || split != want {
				t.Fatalf("%d bytes give %#x, and %#x in two parts, want %#x", size, whole, split, want)
			}
		}
	}
}

func BenchmarkChecksum(b *testing.B) {
	for _, size := range []int{170, 90_000} {
		for name, checksum := range map[string]func([]byte) uint32{"ours": Checksum, "standard": adler32.Checksum} {
			b.Run(fmt.Sprint(name, "-", size), func(b *testing.B) {
				text := make([]byte, size)
				b.SetBytes(int64(size))
				for b.Loop() {
					checksum(text)
				}
			})
		}
	}
}
