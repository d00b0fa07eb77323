package words

import (
	"errors"
	"os"
	"syscall"

	"github.com/paddock-zk/paddock/internal/release"
)

func version() string { return release.Version + ", built on " + release.Built() }

func descriptors() (open int, limit uint64, err error) {
	var files syscall.Rlimit
	entries, err := os.ReadDir("/dev/fd") //nolint:forbidigo // It is on no disk.
	err = errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	return len(entries), files.Cur, err
}
