package dirstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

const (
	// stagingFolder holds files until they are whole.
	stagingFolder = ".incomplete"
	// abandonedAfter is the idle time that shows a staged file's writer to be dead.
	abandonedAfter = 24 * time.Hour

	// copyStep is how much is copied between looks at the context.
	copyStep = 256 << 10
	// largeObject is the size from which an object is seldom read back.
	largeObject = 1 << 20
)

// write stages body, has publish give it the name key, and makes that durable.
func write(ctx context.Context, root vfs.Tree, key string, body io.ReaderAt, size int64, publish func(staged, key string) error) error {
	if err := checkKeys(key); err != nil {
		return err
	}
	if size < 0 {
		return fmt.Errorf("%w: size %d is negative", fs.ErrInvalid, size)
	}
	for _, folder := range []string{stagingFolder, path.Dir(key)} {
		if err := root.MkdirAll(folder); err != nil {
			return err
		}
	}
	sweep(root)

	staged := path.Join(stagingFolder, rand.Text())
	file, err := root.Create(staged)
	if err != nil {
		return err
	}
	defer root.Remove(staged) //nolint:errcheck // Gone after a rename, and swept if it stays.
	if err := errors.Join(fill(ctx, file, body, size), file.Close()); err != nil {
		return err
	}
	err = publish(staged, key)
	if err != nil && !errors.Is(err, objectstore.ErrExists) {
		return err
	}

	// Another writer, or an earlier try, may have made the object or any of its
	// ancestors, and not synced it.
	for folder := key; folder != "."; {
		folder = path.Dir(folder)
		if err := root.Sync(folder); err != nil {
			return err
		}
	}
	return err
}

func fill(ctx context.Context, file vfs.File, body io.ReaderAt, size int64) error {
	source, buffer := io.NewSectionReader(body, 0, size), make([]byte, min(size, copyStep))
	for left := size; left > 0; left -= copyStep {
		if err := ctx.Err(); err != nil {
			return err
		}
		piece := buffer[:min(left, copyStep)]
		if _, err := io.ReadFull(source, piece); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("the body is shorter than %d bytes: %w", size, io.ErrUnexpectedEOF)
		} else if err != nil {
			return err
		}
		if _, err := file.Write(piece); err != nil {
			return err
		}
	}
	err := file.Sync()
	if size >= largeObject { // The next one then reuses its pages, and pushes nothing else out of the cache.
		vfs.Uncache(file)
	}
	return err
}

// sweep removes what crashed writers left. Its failure costs only space.
func sweep(root vfs.Tree) {
	entries, _ := fs.ReadDir(root, stagingFolder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = root.Remove(path.Join(stagingFolder, entry.Name()))
		}
	}
}
