//go:build !linux

package bench

import (
	"syscall"
	"time"
)

func readNow(fd int, b []byte) (int, error)  { return syscall.Read(fd, b) }
func writeNow(fd int, b []byte) (int, error) { return syscall.Write(fd, b) }

type ticker struct {
	start  time.Time
	period time.Duration
}

// newTicker ticks at each multiple of period after start.
func newTicker(start time.Time, period time.Duration) (*ticker, error) {
	return &ticker{start, period}, nil
}

func (t *ticker) wait() error {
	time.Sleep(t.period - time.Since(t.start)%t.period)
	return nil
}

func (t *ticker) Close() {}
