// Package vfs is the seam between the server and its disks.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Dir is one flat directory. Its files from [fs.FS.Open] are [io.ReaderAt]s.
type Dir interface {
	fs.FS
	// OpenFile takes the flags of [os.OpenFile].
	OpenFile(name string, flag int) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	// Sync makes earlier creates, renames and removals durable.
	Sync() error
	// Path returns a file's full name, for messages.
	Path(name string) string
}

// File is an open file.
type File interface {
	io.ReadWriteCloser
	io.ReaderAt
	io.WriterAt
	Truncate(size int64) error
	// Reserve sets zeroed space aside up to size, if the file system can.
	Reserve(size int64)
	// Sync makes the file's contents and size durable.
	Sync() error
}

// OS returns the directory at path.
func OS(path string) Dir { return osDir{os.DirFS(path), path} }

type osDir struct {
	fs.FS
	path string
}

func (d osDir) Path(name string) string { return filepath.Join(d.path, name) }

func (d osDir) OpenFile(name string, flag int) (File, error) {
	f, err := os.OpenFile(d.Path(name), flag, 0o640)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (d osDir) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

func (d osDir) Remove(name string) error { return os.Remove(d.Path(name)) }

func (d osDir) Sync() error {
	f, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type osFile struct{ *os.File }

// TempPrefix starts the name of a file that is not yet whole. It is a prefix
// because Apache takes "snapshot.5.tmp" for a snapshot.
const TempPrefix = "partial."

// WriteAtomically gives name the bytes that write produces. After a crash or
// an error the file has all of them, or is as it was.
func WriteAtomically(dir Dir, name string, write func(io.Writer) error) error {
	temp := TempPrefix + name
	f, err := dir.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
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
func MakeDirs(path string) error {
	info, err := os.Stat(path)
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
	if err := MakeDirs(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o750); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return OS(parent).Sync()
}
