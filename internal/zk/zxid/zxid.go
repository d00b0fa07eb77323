// Package zxid does arithmetic on transaction ids: an epoch in the high 32
// bits and a counter, which starts at 1 in each epoch, in the low 32.
package zxid

import (
	"fmt"
	"math"
)

// Make joins an epoch and a counter.
func Make(epoch int64, counter uint32) int64 { return epoch<<32 | int64(counter) }

// Epoch returns z's epoch.
func Epoch(z int64) int64 { return z >> 32 }

// Next returns the zxid after z. A spent counter opens the next epoch.
func Next(z int64) int64 {
	if uint32(z) == math.MaxUint32 {
		return Make(Epoch(z)+1, 1)
	}
	return z + 1
}

// Follows reports whether next can come straight after z in one history.
func Follows(z, next int64) bool {
	// A standalone Apache server carries into the epoch, and so uses counter 0.
	return next == z+1 || Epoch(next) > Epoch(z) && uint32(next) <= 1
}

// Hex writes z as ZooKeeper's logs and tools do.
func Hex(z int64) string { return fmt.Sprintf("%#x", uint64(z)) }
