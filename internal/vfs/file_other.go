//go:build !linux

package vfs

import (
	"io/fs"
	"os"
)

func (f osFile) Reserve(size int64) {
	if info, err := f.Stat(); err == nil && info.Size() < size {
		// Without the space an append is slower, or fails and is reported then.
		_ = f.Truncate(size)
	}
}

// writeBehind does nothing here.
func writeBehind(*os.File) {}

// Uncache does nothing here.
func Uncache(File) {}

// FileID returns "": there is no name here that tells a file from those of other machines.
func FileID(fs.FileInfo) string { return "" }
