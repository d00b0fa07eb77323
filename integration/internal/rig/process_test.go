package rig

import (
	"errors"
	"os/exec"
	"testing"
)

func TestProcessKeepsOutputAndStatus(t *testing.T) {
	p := Start(t, exec.Command("sh", "-c", "echo out; echo err >&2; exit 3"))
	exit, ok := errors.AsType[*exec.ExitError](p.Wait())
	if !ok || exit.ExitCode() != 3 || p.Output() != "out\nerr\n" {
		t.Errorf("got %v and %q", exit, p.Output())
	}
}

func TestProcessEndsWithItsTest(t *testing.T) {
	var p *Process
	t.Run("owner", func(t *testing.T) { p = Start(t, exec.Command("sleep", "60")) })
	if !p.Exited() {
		t.Error("the child outlived its test")
	}
}
