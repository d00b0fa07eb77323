package objectstore

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// This file holds the rules for keys and listings that every driver obeys.

// CheckKey refuses a key that could leave its store or that stores spell differently.
func CheckKey(keys ...string) error {
	for _, key := range keys {
		if key == "." || !fs.ValidPath(key) {
			return fmt.Errorf(`%w: %q must be UTF-8 names joined by single slashes, none of them "." or ".."`, fs.ErrInvalid, key)
		}
	}
	return nil
}

// CheckFolder refuses a folder that is neither empty nor a key and a slash.
func CheckFolder(folder string) error {
	if folder == "" {
		return nil
	}
	key, ok := strings.CutSuffix(folder, "/")
	if !ok {
		return fmt.Errorf("%w: folder %q must end in a slash", fs.ErrInvalid, folder)
	}
	return CheckKey(key)
}

// SortListing puts a listing in the byte order of its keys.
func SortListing(objects []Object) {
	slices.SortFunc(objects, func(a, b Object) int { return strings.Compare(a.Key, b.Key) })
}
