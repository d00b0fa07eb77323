package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// TempPrefix starts the name of a file that is not yet whole. It is a prefix
// because Apache takes "snapshot.5.tmp" for a snapshot.
const TempPrefix = "partial."

// WriteAtomically gives name the bytes that write produces. After a crash or
// an error the file has all of them, or is as it was.
func WriteAtomically(dir Dir, name string, write func(io.Writer) error) error {
	return replace(dir, name, 0, func(f File) error { return write(f) })
}

// WriteFile is [WriteAtomically] for bytes that are at hand.
func WriteFile(dir Dir, name string, data []byte) error {
	return WriteAtomically(dir, name, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteWithMode is [WriteFile] for a file that is never more open than mode.
func WriteWithMode(dir Dir, name string, data []byte, mode fs.FileMode) error {
	// A temporary file from before a crash may be read-only.
	if err := dir.Remove(TempPrefix + name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return replace(dir, name, Private, func(f File) error {
		if err := f.Chmod(mode); err != nil {
			return err
		}
		_, err := f.Write(data)
		return err
	})
}

func replace(dir Dir, name string, flag int, write func(File) error) error {
	temp := TempPrefix + name
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|flag)
	if err != nil {
		return err
	}
	if err = write(f); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = dir.Rename(temp, name)
	}
	if err != nil {
		return errors.Join(err, dir.Remove(temp))
	}
	return dir.Sync()
}

// MakeDirs is [os.MkdirAll], made durable.
func (disk Disk) MakeDirs(path string) error {
	path = filepath.Clean(path)
	info, err := disk(path).Stat(".")
	if err == nil && !info.IsDir() {
		return &fs.PathError{Op: "mkdir", Path: path, Err: syscall.ENOTDIR}
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(path)
	if parent == path {
		return err
	}
	if err := disk.MakeDirs(parent); err != nil {
		return err
	}
	if err := disk(parent).Mkdir(filepath.Base(path)); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return disk(parent).Sync()
}

// RemoveDir removes a directory of files, if it is there.
func (disk Disk) RemoveDir(path string) error {
	dir := disk(path)
	entries, err := fs.ReadDir(dir, ".")
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, entry := range entries {
		err = errors.Join(err, dir.Remove(entry.Name()))
	}
	if err != nil {
		return err
	}
	return disk(filepath.Dir(path)).Remove(filepath.Base(path))
}

// RemoveDurably removes a file and syncs dir, so that no later change reaches the disk first.
func RemoveDurably(dir Dir, name string) error {
	if err := dir.Remove(name); err != nil {
		return err
	}
	return dir.Sync()
}

// RenameDurably renames a file and syncs dir, so that no later change reaches the disk first.
func RenameDurably(dir Dir, from, to string) error {
	if err := dir.Rename(from, to); err != nil {
		return err
	}
	return dir.Sync()
}
