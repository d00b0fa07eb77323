package config

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/internal/vfs/faultfs"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const staticFile = "# Ours.\ndataDir=/data\ninitLimit=10\nsyncLimit=5\nreconfigEnabled=true\nstandaloneEnabled=false\nserver.1=a:1:2;2181\n"

// versionAtStart copies a disk's directory to the real one, and reads it as a start does.
func versionAtStart(disk *faultfs.Disk, file string) (int64, error) {
	dir := filepath.Dir(file)
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, disk.Dir(dir))); err != nil {
		return 0, err
	}
	settings, err := readProperties(file)
	if err != nil {
		return 0, err
	}
	cfg, _, err := Parse(settings)
	if _, pendingErr := ReadPending(disk.Dir, file); err != nil || pendingErr != nil {
		return 0, errors.Join(err, pendingErr)
	}
	if cfg.Ensemble == nil || len(cfg.Ensemble.Members) != int(cfg.Ensemble.Version)+1 {
		return 0, fmt.Errorf("the ensemble is %+v", cfg.Ensemble)
	}
	if backup, _ := fs.ReadFile(disk.Dir(dir), "zoo.cfg.bak"); cfg.Ensemble.Version > 0 && string(backup) != staticFile {
		return 0, fmt.Errorf("zoo.cfg.bak holds %q", backup)
	}
	return cfg.Ensemble.Version, nil
}

func TestCrashSweepOfAReconfigLeavesFilesThatStart(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	disk, root := faultfs.New(), t.TempDir()
	file := filepath.Join(root, "zoo.cfg")
	must(vfs.Disk(disk.Dir).MakeDirs(root))
	must(vfs.WriteWithMode(disk.Dir(root), "zoo.cfg", []byte(staticFile), 0o600))

	lines := "server.1=a:1:2;2181\n"
	active, err := ensemble.ParseMembership(lines + "version=0")
	must(err)
	for version := int64(1); version <= 2; version++ { // The first also makes the pointer and the backup.
		lines += fmt.Sprintf("server.%d=host%[1]d:1:2;2181\n", version+1)
		next, err := ensemble.ParseMembership(fmt.Sprint(lines, "version=", version))
		must(err)
		var steps []faultfs.Step
		var crashes []*faultfs.Disk
		disk.Before(func(step faultfs.Step) error {
			steps, crashes = append(steps, step), append(crashes, disk.Kill())
			return nil
		})
		must(WriteDynamic(disk.Dir, file, 1, active, next, slog.New(slog.DiscardHandler)))
		must(WriteDynamic(disk.Dir, file, 1, next, ensemble.Membership{}, slog.New(slog.DiscardHandler)))
		if !slices.Contains(steps, faultfs.Step{Op: faultfs.Rename, Path: filepath.Join(root, "partial.zoo.cfg")}) {
			t.Fatalf("zoo.cfg was not rewritten in %v", steps)
		}
		for i, crash := range crashes {
			for _, left := range []*faultfs.Disk{crash.Kill(), crash.PowerCut(0), crash.PowerCut(uint64(i + 1))} {
				if got, err := versionAtStart(left, file); err != nil || got != version && got != version-1 {
					t.Fatalf("before %v, on the way to version %d: got version %d, %v", steps[i], version, got, err)
				}
			}
		}
		if got, err := versionAtStart(disk.PowerCut(0), file); err != nil || got != version {
			t.Fatalf("at the end: got version %d, %v; want %d", got, err, version)
		}
		active = next
	}
}
