package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
)

// This file starts and stops a background server by its pid file.
//
// The server holds a lock on that file for as long as it lives. So a file left
// by a crash never blocks a start, and never gets another process signalled.

// readyFD is the descriptor to which the server writes a byte once it is up.
const readyFD = 4

const stopPollInterval = 20 * time.Millisecond

// runningError says that the pid file's server runs already.
type runningError struct{ pid int }

func (e runningError) Error() string { return fmt.Sprintf("already running as process %d", e.pid) }

// errNotRunning says that a pid file has outlived its server.
var errNotRunning = errors.New("its process has ended")

// startDaemon runs server in a session of its own. It returns when the server is up
// or has ended, or is still starting after patience.
func startDaemon(server *exec.Cmd, pidFile string, patience time.Duration) error {
	file, err := os.OpenFile(pidFile, os.O_RDWR|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	if pid, running, err := lockPIDFile(file); err != nil {
		return err
	} else if running {
		return runningError{pid}
	}
	ready, notify, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ready.Close()
	server.ExtraFiles = []*os.File{file, notify} // The lock goes with the first.
	server.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := errors.Join(server.Start(), notify.Close()); err != nil {
		return err
	}
	if err := errors.Join(writePID(file, server.Process.Pid), ready.SetReadDeadline(time.Now().Add(patience))); err != nil {
		return errors.Join(err, server.Process.Kill()) // Nobody could stop it otherwise.
	}
	if _, err := ready.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		return nil
	}
	_ = server.Wait() // ProcessState says the same.
	return errors.Join(fmt.Errorf("the server ended with %v", server.ProcessState), os.Remove(pidFile))
}

func writePID(file *os.File, pid int) error {
	if err := file.Truncate(0); err != nil {
		return err
	}
	_, err := file.WriteAt([]byte(strconv.Itoa(pid)), 0)
	return err
}

// stopDaemon sends the server SIGTERM, waits for its end, and removes the pid file.
func stopDaemon(ctx context.Context, pidFile string) error {
	file, err := os.Open(pidFile)
	if err != nil {
		return err
	}
	defer file.Close()
	pid, running, err := lockPIDFile(file)
	switch {
	case err != nil:
		return err
	case !running:
		return errors.Join(errNotRunning, os.Remove(pidFile))
	case pid <= 0:
		return fmt.Errorf("%s holds no process id yet; try again", pidFile)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		return fmt.Errorf("process %d: %w; stop it as the user who started it", pid, err)
	}
	for running {
		if base.Sleep(ctx, stopPollInterval) != nil {
			return fmt.Errorf("process %d is still stopping: %w", pid, ctx.Err())
		}
		if _, running, err = lockPIDFile(file); err != nil {
			return err
		}
	}
	return os.Remove(pidFile)
}

// lockPIDFile reports whether the file's server runs. If it does not, the caller now holds the lock.
func lockPIDFile(file *os.File) (pid int, running bool, err error) {
	lockErr := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	text, err := io.ReadAll(io.NewSectionReader(file, 0, 64))
	pid, _ = strconv.Atoi(strings.TrimSpace(string(text))) // A new file is empty.
	if errors.Is(lockErr, syscall.EWOULDBLOCK) {
		return pid, true, err
	}
	return pid, isApache(pid), errors.Join(lockErr, err)
}

// isApache finds the server that Apache's script started before a swap, which takes no lock.
func isApache(pid int) bool {
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return err == nil && bytes.Contains(command, []byte("\x00org.apache.zookeeper.server."))
}
