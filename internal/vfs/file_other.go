//go:build !linux

package vfs

func (f osFile) Reserve(size int64) {
	// Without the space an append is slower, or fails and is reported then.
	_ = f.Truncate(size)
}
