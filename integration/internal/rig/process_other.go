//go:build !linux

package rig

import "os/exec"

// dieWithParent needs Linux. Elsewhere, children outlive a test binary that crashes.
func dieWithParent(*exec.Cmd) {}
