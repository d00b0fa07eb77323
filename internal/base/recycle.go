package base

// MaxIdleBuffer is the largest that light work keeps alive. It holds a slice of the largest requests that ZooKeeper takes by default.
const MaxIdleBuffer = 2 << 20

// Recycle empties a list for reuse, unless it has room for more than most. A burst then pins no memory.
func Recycle[T any](list []T, most int) []T {
	if cap(list) > most {
		return nil
	}
	clear(list)
	return list[:0]
}

// RecycleBytes is [Recycle] for a buffer, which it does not clear.
func RecycleBytes(b []byte) []byte {
	if cap(b) > MaxIdleBuffer {
		return nil
	}
	return b[:0]
}
