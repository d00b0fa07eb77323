package rig

import (
	"os/exec"
	"sync"
	"testing"
)

// build is a compiler's job that a test run needs done only once.
type build struct {
	once   sync.Once
	output []byte
	err    error
}

// run runs cmd on the first call. If that fails, so does every test that calls it.
func (b *build) run(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	b.once.Do(func() { b.output, b.err = cmd.CombinedOutput() })
	if b.err != nil {
		t.Fatalf("%s: %v\n%s", cmd, b.err, b.output)
	}
}
