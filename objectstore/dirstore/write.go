package dirstore

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"

	"github.com/paddock-zk/paddock/internal/vfs"
)

const (
	// stagingFolder holds files until they are whole.
	stagingFolder = ".incomplete"
	// abandonedAfter is the idle time that shows a staged file's writer to be dead.
	abandonedAfter = 24 * time.Hour

	// Objects hold every znode's data, so other users may not read them.
	fileMode   = 0o640
	folderMode = 0o750

	// copyStep is how much is copied between looks at the context.
	copyStep = 256 << 10
)

// write stages body, has publish give it the name key, and makes that durable.
func write(ctx context.Context, root *os.Root, key string, body io.ReaderAt, size int64, publish func(staged, key string) error) error {
	if err := checkKeys(key); err != nil {
		return err
	}
	if size < 0 {
		return fmt.Errorf("%w: size %d is negative", fs.ErrInvalid, size)
	}
	for _, folder := range []string{stagingFolder, path.Dir(key)} {
		if err := root.MkdirAll(folder, folderMode); err != nil {
			return err
		}
	}
	sweep(root)

	staged := path.Join(stagingFolder, rand.Text())
	file, err := root.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return err
	}
	defer root.Remove(staged) //nolint:errcheck // Gone after a rename, and swept if it stays.
	if err := errors.Join(fill(ctx, file, body, size), file.Close()); err != nil {
		return err
	}
	if err := publish(staged, key); err != nil {
		return err
	}

	// Every ancestor is synced: another writer may have made one and not yet synced it.
	for folder := key; folder != "."; {
		folder = path.Dir(folder)
		if err := syncFolder(root, folder); err != nil {
			return err
		}
	}
	return nil
}

func fill(ctx context.Context, file *os.File, body io.ReaderAt, size int64) error {
	source := io.NewSectionReader(body, 0, size)
	for left := size; left > 0; left -= copyStep {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := io.CopyN(file, source, min(left, copyStep)); errors.Is(err, io.EOF) {
			return fmt.Errorf("the body is shorter than %d bytes: %w", size, io.ErrUnexpectedEOF)
		} else if err != nil {
			return err
		}
		vfs.WriteBehind(file)
	}
	return file.Sync()
}

func syncFolder(root *os.Root, folder string) error {
	file, err := root.Open(folder)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}

// sweep removes what crashed writers left. Its failure costs only space.
func sweep(root *os.Root) {
	entries, _ := fs.ReadDir(root.FS(), stagingFolder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
			_ = root.Remove(path.Join(stagingFolder, entry.Name()))
		}
	}
}
