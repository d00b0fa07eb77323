// Package dirstore keeps objects as files in a directory, such as a mounted
// network volume. The file system must have hard links.
//
// Invariant: the directory itself is never created, so that a volume that is
// not mounted cannot pass for an empty bucket.
package dirstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

// Store is an [objectstore.Store] in a directory. Processes may share one.
type Store struct {
	dir  string
	open func(dir string) (vfs.Tree, error)
}

var _ objectstore.Store = (*Store)(nil)

// Open returns the store in dir, which it does not touch.
func Open(dir string) *Store {
	if abs, err := filepath.Abs(dir); err == nil {
		dir = abs
	}
	return &Store{dir, vfs.OpenTree}
}

// String returns the directory as a file:// URL.
func (s *Store) String() string {
	return (&url.URL{Scheme: "file", Path: filepath.ToSlash(s.dir)}).String()
}

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	return s.within(ctx, "put", key, func(root vfs.Tree) error {
		return write(ctx, root, key, body, size, root.Rename)
	})
}

// Create implements [objectstore.Store].
func (s *Store) Create(ctx context.Context, key string, body []byte) error {
	return s.within(ctx, "create", key, func(root vfs.Tree) error {
		return write(ctx, root, key, bytes.NewReader(body), int64(len(body)), func(staged, key string) error {
			err := root.Link(staged, key) // Unlike a rename, a link never replaces.
			if errors.Is(err, fs.ErrExist) {
				return objectstore.ErrExists
			}
			return err
		})
	})
}

// Get implements [objectstore.Store].
func (s *Store) Get(ctx context.Context, key string) (body io.ReadCloser, err error) {
	err = s.within(ctx, "get", key, func(root vfs.Tree) error {
		if err := findObject(root, key); err != nil {
			return err
		}
		file, err := root.Open(key)
		if absent(err) {
			return objectstore.ErrNotFound
		}
		if err == nil {
			body = file
		}
		return err
	})
	return body, err
}

// List implements [objectstore.Store].
func (s *Store) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	return s.ListAfter(ctx, folder, "")
}

// ListAfter serves [objectstore.ListAfter]. It has to read every name, but asks only about the later files.
func (s *Store) ListAfter(ctx context.Context, folder, key string) (objects []objectstore.Object, err error) {
	err = s.within(ctx, "list", folder, func(root vfs.Tree) error {
		if err := objectstore.CheckFolder(folder); err != nil {
			return err
		}
		objects, err = appendObjects(ctx, nil, root, path.Clean(folder), key)
		return err
	})
	slices.SortFunc(objects, func(a, b objectstore.Object) int { return strings.Compare(a.Key, b.Key) })
	return objects, err
}

// Delete implements [objectstore.Store]. It leaves emptied folders in place,
// since a writer may be about to use them.
func (s *Store) Delete(ctx context.Context, names ...string) error {
	return s.within(ctx, "delete", "", func(root vfs.Tree) error {
		if err := checkKeys(names...); err != nil {
			return err
		}
		var errs []error
		folders := map[string]bool{}
		for _, key := range names {
			folders[path.Dir(key)] = true // An earlier try may have removed it, and not synced.
			err := findObject(root, key)
			if err == nil {
				err = root.Remove(key)
			}
			if !absent(err) && !errors.Is(err, objectstore.ErrNotFound) {
				errs = append(errs, err)
			}
		}
		for folder := range folders {
			if err := root.Sync(folder); !absent(err) {
				errs = append(errs, err)
			}
		}
		return errors.Join(errs...)
	})
}

// within runs one call inside the directory and explains its failure.
func (s *Store) within(ctx context.Context, verb, name string, call func(vfs.Tree) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	root, err := s.open(s.dir)
	if err == nil {
		defer root.Close()
		err = call(root)
	} else if absent(err) {
		quoted := "'" + strings.ReplaceAll(s.dir, "'", `'\''`) + "'"
		err = fmt.Errorf("%w: the directory does not exist; mount its volume or, for a new bucket, run: mkdir -p %s",
			objectstore.ErrNoBucket, quoted)
	}
	if err == nil {
		return nil
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) {
		err = fmt.Errorf("%w: %w; let user %d read and write %s", objectstore.ErrDenied, err, os.Geteuid(), s.dir)
	}
	return fmt.Errorf("%s %s/%s: %w", verb, s, name, err)
}

// findObject returns ErrNotFound unless key names a file. A folder is no object.
func findObject(root vfs.Tree, key string) error {
	if err := checkKeys(key); err != nil {
		return err
	}
	info, err := root.Stat(key)
	if absent(err) || err == nil && !info.Mode().IsRegular() {
		return objectstore.ErrNotFound
	}
	return err
}

// appendObjects appends the files under folder that sort after a key, passing over any that vanish.
func appendObjects(ctx context.Context, objects []objectstore.Object, root vfs.Tree, folder, after string) ([]objectstore.Object, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, err := fs.ReadDir(root, folder)
	if err != nil && !absent(err) {
		return nil, err
	}
	for _, entry := range entries {
		key := path.Join(folder, entry.Name())
		if reserved(key) || entry.Type().IsRegular() && key <= after {
			continue
		}
		switch info, err := root.Stat(key); {
		case absent(err):
		case err != nil:
			return nil, err
		case info.Mode().IsRegular():
			objects = append(objects, objectstore.Object{Key: key, Size: info.Size(), Modified: info.ModTime()})
		case info.IsDir():
			if objects, err = appendObjects(ctx, objects, root, key, after); err != nil {
				return nil, err
			}
		}
	}
	return objects, nil
}

func checkKeys(names ...string) error {
	for _, key := range names {
		if reserved(key) {
			return fmt.Errorf("%w: %q is a reserved name", fs.ErrInvalid, key)
		}
	}
	return objectstore.CheckKey(names...)
}

// reserved reports whether key is in a folder that holds no objects. A volume's
// lost+found is closed to all but root, and would fail every full listing.
func reserved(key string) bool {
	top, _, _ := strings.Cut(key, "/")
	return top == stagingFolder || top == "lost+found"
}

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
