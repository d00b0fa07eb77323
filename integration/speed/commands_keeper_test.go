//go:build interop

package speed

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"

	"github.com/paddock-zk/paddock/internal/cli/bench"
	"github.com/paddock-zk/paddock/internal/keeper/keepertest"
)

// importFromKeeper imports the trial's znodes from a snapshot in which every parent follows its children.
func (t *commandTrial) importFromKeeper() {
	dir, values := t.b.TempDir(), bench.NewValues(t.valueSize)
	file, err := os.Create(filepath.Join(dir, "snapshot_1.bin.zstd"))
	must(t.b, err)
	compressed, err := zstd.NewWriter(file)
	must(t.b, err)
	err = keepertest.Snapshot{Version: 6, Index: 1}.Write(compressed, t.size+1, func(yield func(keepertest.Node) bool) {
		for i := t.size - 1; i >= 0; i-- {
			if !yield(keepertest.Node{Path: t.path(i), Data: string(values.Next())}) {
				return
			}
		}
		yield(keepertest.Node{Path: "/"})
	})
	must(t.b, errors.Join(err, compressed.Close(), file.Close()))

	const name = "import from Keeper"
	var said strings.Builder
	peak := t.run(name, &said, "import", dir, "--into", filepath.Join(dir, "data"), "--yes", "--accept=no-changelog")
	t.line(againstATenth, name+", resident memory", memory).record(t.side, peak)
	if want := humanize.Comma(int64(t.size+1)) + " znodes, with"; !strings.Contains(said.String(), want) {
		t.b.Fatalf("want %q in:\n%s", want, &said)
	}
}
