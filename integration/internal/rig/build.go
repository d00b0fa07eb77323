package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// build is a compiler's job that a test run needs done only once.
type build struct {
	once   sync.Once
	output []byte
	err    error
}

// program builds a Go command of this repository, and returns its path.
func (b *build) program(t testing.TB, source string) string {
	t.Helper()
	root := Root(t)
	// Test packages run side by side, and one must not replace the file that another is starting.
	binary := filepath.Join(root, "bin", buildTag, filepath.Base(os.Args[0]), filepath.Base(source))
	cmd := exec.Command("go", "build", "-buildvcs=false", "-tags", buildTag, "-o", binary, source)
	cmd.Dir = root
	b.run(t, cmd)
	return binary
}

// run runs cmd on the first call. If that fails, so does every test that calls it.
func (b *build) run(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	b.once.Do(func() { b.output, b.err = cmd.CombinedOutput() })
	if b.err != nil {
		t.Fatalf("%s: %v\n%s", cmd, b.err, b.output)
	}
}
