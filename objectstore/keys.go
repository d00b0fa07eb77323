package objectstore

import (
	"fmt"
	"io/fs"
	"strings"
)

// CheckKey returns an [fs.ErrInvalid] for a key that could reach outside its store,
// or that stores spell differently. A driver calls it before it uses any of the keys.
func CheckKey(keys ...string) error {
	for _, key := range keys {
		if key == "." || !fs.ValidPath(key) {
			return fmt.Errorf(`%w: %q must be UTF-8 names joined by single slashes, none of them "." or ".."`, fs.ErrInvalid, key)
		}
	}
	return nil
}

// CheckFolder is [CheckKey] for the argument of [Store.List].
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
