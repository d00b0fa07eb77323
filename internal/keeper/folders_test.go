package keeper

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/keeper/keepertest"
)

func TestFindSnapshotTakesTheNewestThatIsFinished(t *testing.T) {
	const dir, newest = "coordination/snapshots/", "snapshot_100_00c0ffee00c0ffee.bin.zstd"
	top := keepertest.Files{
		dir + "snapshot_99.bin": nil, dir + newest: nil, dir + "snapshot_300.bin.zstd.bak": nil,
		dir + "snapshot_200.bin.zstd": nil, dir + "tmp_snapshot_200.bin.zstd": nil,
		"coordination/log/changelog_1_100000.bin": nil,
	}.WriteIn(t, t.TempDir())
	for given, want := range map[string]string{"": newest, "coordination": newest, dir: newest, dir + "snapshot_99.bin": "snapshot_99.bin"} {
		if got, err := FindSnapshot(filepath.Join(top, given)); got != filepath.Join(top, dir, want) {
			t.Errorf("in %q, got %q, %v", given, got, err)
		}
	}
	for given, want := range map[string]string{
		dir + "snapshot_200.bin.zstd":             "unfinished",
		dir + "tmp_snapshot_200.bin.zstd":         "unfinished",
		"coordination/log":                        "csnp",
		"coordination/log/changelog_1_100000.bin": "is a changelog",
		"absent": "no such file",
	} {
		if _, err := FindSnapshot(filepath.Join(top, given)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("in %q, got %v, want %q", given, err, want)
		}
	}
}
