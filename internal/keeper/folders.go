package keeper

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// unfinishedPrefix makes the name of a marker, which stands beside a file until that is whole.
const unfinishedPrefix = "tmp_"

var (
	snapshotName  = regexp.MustCompile(`^snapshot_(\d+)(?:_[0-9a-f]+)?\.bin(?:\.zstd)?$`)
	changelogName = regexp.MustCompile(`^changelog_(\d+)_\d+\.bin(?:\.zstd)?$`)
)

// file is a snapshot and its last index, or a changelog and its first.
type file struct {
	path  string
	index uint64
}

func (f file) isFinished() bool {
	dir, name := filepath.Split(f.path)
	_, err := os.Lstat(filepath.Join(dir, unfinishedPrefix+name))
	return err != nil && !strings.HasPrefix(name, unfinishedPrefix)
}

// list returns files by their index. A folder that does not exist has none.
func list(dir string, name *regexp.Regexp) (files []file, _ error) {
	if info, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) || err == nil && !info.IsDir() {
		return nil, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if match := name.FindStringSubmatch(entry.Name()); match != nil {
			if index, err := strconv.ParseUint(match[1], 10, 63); err == nil {
				files = append(files, file{filepath.Join(dir, entry.Name()), index})
			}
		}
	}
	slices.SortStableFunc(files, func(a, b file) int { return cmp.Compare(a.index, b.index) })
	return files, err
}

// FindSnapshot returns path if that is a file. Given Keeper's snapshots folder, or one of the two
// above it, it returns the newest snapshot that is finished.
func FindSnapshot(path string) (string, error) {
	switch info, err := os.Stat(path); {
	case err != nil:
		return "", err
	case info.IsDir():
		return findNewest(path)
	case changelogName.MatchString(info.Name()):
		return "", fmt.Errorf("%s is a changelog, which cannot be imported; name a snapshot, or the folder of snapshots", path)
	case !file{path: path}.isFinished():
		return "", fmt.Errorf("%s is unfinished, as its %s marker shows; wait for Keeper, or take another snapshot", path, unfinishedPrefix)
	}
	return path, nil
}

func findNewest(top string) (string, error) {
	for _, dir := range []string{top, filepath.Join(top, "snapshots"), filepath.Join(top, "coordination", "snapshots")} {
		snapshots, err := list(dir, snapshotName)
		if err != nil {
			return "", err
		}
		for _, snapshot := range slices.Backward(snapshots) {
			if snapshot.isFinished() {
				return snapshot.path, nil
			}
		}
	}
	return "", fmt.Errorf("found no finished snapshot of ClickHouse Keeper in %s; name its snapshot_storage_path, "+
		"and if that has none, send Keeper the word csnp to take one", top)
}

// HoldsSnapshot reports whether [FindSnapshot] finds a file that begins as a snapshot does.
func HoldsSnapshot(path string) bool {
	path, err := FindSnapshot(path)
	if err != nil {
		return false
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() { // A pipe cannot be read twice.
		return false
	}
	opened, err := os.Open(path)
	if err != nil {
		return false
	}
	defer opened.Close()
	snapshot, err := NewSnapshot(opened)
	if err == nil {
		snapshot.Close()
	}
	return err == nil
}

// ChangelogDirs returns the folders near a snapshot in which Keeper usually has its changelog.
func ChangelogDirs(snapshot string) []string {
	dir := filepath.Dir(snapshot)
	return []string{dir, filepath.Join(dir, "..", "log"), filepath.Join(dir, "..", "logs")}
}
