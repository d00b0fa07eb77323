package words

import (
	"errors"
	"os"
	"runtime/debug"
	"syscall"
	"time"
)

// version leads with the Apache release whose protocol Paddock speaks, since
// clients read it to choose their features.
func version() string {
	built := time.Unix(0, 0)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if at, err := time.Parse(time.RFC3339, setting.Value); setting.Key == "vcs.time" && err == nil {
				built = at
			}
		}
	}
	return "3.9.5-paddock, built on " + built.UTC().Format("2006-01-02 15:04") + " UTC"
}

func descriptors() (open int, limit uint64, err error) {
	var files syscall.Rlimit
	entries, err := os.ReadDir("/dev/fd")
	err = errors.Join(err, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	return len(entries), files.Cur, err
}
