package bench

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// readNow and writeNow cannot block, so they do not tell the scheduler, which
// would wake another thread whenever a call ran long.
func readNow(fd int, b []byte) (int, error)  { return callNow(unix.SYS_READ, fd, b) }
func writeNow(fd int, b []byte) (int, error) { return callNow(unix.SYS_WRITE, fd, b) }

func callNow(call uintptr, fd int, b []byte) (int, error) {
	n, _, errno := syscall.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)))
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

// ticker is the kernel's. On Linux, Go's own timers are up to a millisecond late.
type ticker struct {
	*os.File
	count [8]byte
}

// newTicker ticks at each multiple of period after start.
func newTicker(start time.Time, period time.Duration) (*ticker, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	t := &ticker{File: os.NewFile(uintptr(fd), "ticker")}
	first := period - time.Since(start)%period
	spec := unix.ItimerSpec{Interval: unix.NsecToTimespec(int64(period)), Value: unix.NsecToTimespec(int64(first))}
	if err := unix.TimerfdSettime(fd, 0, &spec, nil); err != nil {
		t.Close()
		return nil, os.NewSyscallError("timerfd_settime", err)
	}
	return t, nil
}

func (t *ticker) wait() error {
	_, err := t.Read(t.count[:])
	return err
}
