package status

import (
	"errors"
	"os"
	"syscall"

	"github.com/paddock-zk/paddock/internal/base"
)

func version() string { return base.Version + ", built on " + base.BuildTime() }

func descriptors() (open int, limit uint64, err error) {
	var files syscall.Rlimit
	entries, err := os.ReadDir("/dev/fd") //nolint:forbidigo // It is on no disk.
	err = errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	return len(entries), files.Cur, err
}
