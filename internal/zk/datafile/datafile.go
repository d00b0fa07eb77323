// Package datafile knows the layout of a data directory: the names of logs and
// snapshots, the folder that holds them, and its lock.
package datafile

import (
	"cmp"
	"io/fs"
	"slices"
	"strconv"
	"strings"
)

// File is a log or a snapshot.
type File struct {
	Name string
	Zxid int64
}

// Name returns "<kind>.<zxid in hex>".
func Name(kind string, zxid int64) string { return kind + "." + strconv.FormatInt(zxid, 16) }

// List returns the files named [Name] plus one of suffixes, oldest first. So
// an operator's "log.5.bak" is never taken for a log.
func List(dir fs.FS, kind string, suffixes ...string) ([]File, error) {
	entries, err := fs.ReadDir(dir, ".")
	if err != nil {
		return nil, err
	}
	var files []File
	for _, entry := range entries {
		rest, isKind := strings.CutPrefix(entry.Name(), kind+".")
		hex, _, _ := strings.Cut(rest, ".")
		zxid, err := strconv.ParseUint(hex, 16, 63)
		if isKind && err == nil && slices.Contains(suffixes, rest[len(hex):]) {
			files = append(files, File{entry.Name(), int64(zxid)})
		}
	}
	slices.SortStableFunc(files, func(a, b File) int { return cmp.Compare(a.Zxid, b.Zxid) })
	return files, nil
}
