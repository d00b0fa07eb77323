package vfs

import (
	"fmt"
	"io/fs"
	"os"
	"syscall"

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

// writeBehind has the kernel start on what has been written to a large file. Left
// to one sync at the end, it would hold up the log's syncs on the same disk.
func writeBehind(f *os.File) {
	// Unless it is told to wait, this leaves any error for the sync to report.
	_ = unix.SyncFileRange(int(f.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
}

// Uncache frees the memory that caches a synced file, which will not be read soon.
func Uncache(file File) {
	if f, isReal := file.(osFile); isReal {
		_ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) // It is only advice.
	}
}

// FileID returns a name that no other file has, on any machine, while this one exists; or "" if the system has none.
func FileID(info fs.FileInfo) string {
	stat, isReal := info.Sys().(*syscall.Stat_t)
	if !isReal {
		return ""
	}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return ""
	}
	return fmt.Sprint(string(boot), stat.Dev, stat.Ino)
}
