package rig

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers a test binary that panics, times out or is killed, and so runs no cleanup.
func dieWithParent(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Pdeathsig = syscall.SIGKILL
}
