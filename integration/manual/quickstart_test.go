//go:build readme

package manual

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/integration/internal/rig"
)

// copyCheckout gives the working directory what a clone would have, with any changes not yet committed.
const copyCheckout = `git -C "$1" ls-files -z --cached --others --exclude-standard |
	tar -C "$1" --create --null --ignore-failed-read --files-from - | tar --extract --no-same-owner
`

// stopServer ends the server that the quick start leaves running, even after a failure.
const stopServer = `trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
`

// The quick start takes port 2181, so "make test-readme" gives it a network of its own.
func TestQuickStartPrintsWhatTheReadmeShows(t *testing.T) {
	blocks := readPage(t, filepath.Join(root, "README.md")).blocks
	commands, want := blocks[block{"quick-start", "sh"}], blocks[block{"quick-start", "text"}]
	if commands == "" || want == "" {
		t.Fatal("the README's quick start needs its commands in an sh block, and their output in a text block")
	}

	var got strings.Builder
	cmd := exec.Command("bash", "-e", "-o", "pipefail", "-c", copyCheckout+stopServer+commands, "bash", rig.Root(t))
	cmd.Dir, cmd.Stdout = t.TempDir(), &got
	cmd.Env = append(cmd.Environ(), "MAKEFLAGS=", "MAKELEVEL=") // A user's make is not inside another.
	shell := rig.Start(t, cmd)
	if err := shell.Wait(); err != nil {
		t.Fatalf("%v, after it printed:\n%s", err, &got)
	}
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Errorf("the output differs (-README +real):\n%s", diff)
	}
	if !strings.Contains(shell.Output(), "restored from the bucket") {
		t.Error("the data did not come from the bucket")
	}
}
