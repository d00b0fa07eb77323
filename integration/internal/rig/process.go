// Package rig runs real servers as child processes of a test.
//
// Invariant: whatever a test starts listens on loopback only and ends with that test.
package rig

import (
	"bytes"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// shownOutput is how much of each end of a child's output a failed test prints.
const shownOutput = 32 << 10

// Process is a child of the test.
type Process struct {
	t      testing.TB
	name   string
	cmd    *exec.Cmd
	output lockedBuffer
	done   chan struct{}
	err    error // Set before done closes.
	paused bool
}

// Start runs cmd until it exits or the test ends. It keeps the output that cmd
// does not send elsewhere, and prints it if the test fails.
func Start(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, name: filepath.Base(cmd.Path), cmd: cmd, done: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout = &p.output
	}
	if cmd.Stderr == nil {
		cmd.Stderr = &p.output
	}
	cmd.WaitDelay = time.Second // A grandchild may hold the pipes open.
	dieWithParent(cmd)

	started := make(chan error)
	go func() {
		// To the kernel the parent is this thread, so it must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		t.Fatalf("start %s: %v", p.name, err)
	}
	t.Cleanup(func() {
		p.Kill()
		if t.Failed() && (cmd.Stdout == &p.output || cmd.Stderr == &p.output) {
			output := p.Output()
			if len(output) > 2*shownOutput {
				output = output[:shownOutput] + "\n[...]\n" + output[len(output)-shownOutput:]
			}
			t.Logf("output of %s (pid %d, %s):\n%s", cmd, p.Pid(), cmd.ProcessState, output)
		}
	})
	return p
}

// Pid returns the child's process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Output returns what the child has written so far.
func (p *Process) Output() string { return p.output.String() }

// Exited reports whether the child has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal to the child, which must be running.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(signal); err != nil {
		p.t.Fatalf("send %q to %s: %v", signal, p.name, err)
	}
}

// Pause stops the child where it stands, and returns once none of its threads runs.
func (p *Process) Pause() {
	p.t.Helper()
	p.Signal(syscall.SIGSTOP)
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(p.Pid(), &status, syscall.WUNTRACED, nil); err != nil || !status.Stopped() {
		p.t.Fatalf("pause %s: status %#x, %v", p.name, status, err)
	}
	p.paused = true
}

// Resume lets a paused child go on.
func (p *Process) Resume() {
	p.t.Helper()
	p.Signal(syscall.SIGCONT)
	p.paused = false
}

// Kill ends the child with SIGKILL, if it still runs, and waits until it is gone.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // It fails only for a child that has ended.
	<-p.done
}

// Wait returns the result of [exec.Cmd.Wait]. It fails the test if the child
// still runs after [testkit.Patience].
func (p *Process) Wait() error {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(testkit.Patience):
		p.t.Fatalf("%s still runs after %s", p.name, testkit.Patience)
	}
	return p.err
}

// Await is [testkit.Await], but fails at once if the child ends first.
func (p *Process) Await(what string, check func() error) {
	p.t.Helper()
	testkit.Await(p.t, what, func() error {
		p.t.Helper()
		exited := p.Exited()
		err := check()
		if err != nil && exited {
			p.t.Fatalf("%s ended (%s) while waiting for %s: %v", p.name, p.cmd.ProcessState, what, err)
		}
		return err
	})
}

// AwaitOutput waits until the child has written text.
func (p *Process) AwaitOutput(text string) {
	p.t.Helper()
	p.Await(strconv.Quote(text), func() error {
		if !strings.Contains(p.Output(), text) {
			return errors.New("it has not written that")
		}
		return nil
	})
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(data []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(data)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
