package vfs

import (
	"io/fs"

	"golang.org/x/sys/unix"
)

func (f osFile) Reserve(size int64) {
	// Without the space an append is slower, or fails and is reported then.
	_ = unix.Fallocate(int(f.Fd()), 0, 0, size)
}

func (f osFile) Sync() error {
	for {
		switch err := unix.Fdatasync(int(f.Fd())); err {
		case nil:
			return nil
		case unix.EINTR:
		default:
			return &fs.PathError{Op: "fdatasync", Path: f.Name(), Err: err}
		}
	}
}
