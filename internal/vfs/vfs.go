// Package vfs is the seam between the server and its disks.
package vfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// ErrLocked means that another holder has a lock.
var ErrLocked = errors.New("the lock is taken")

// Disk returns the directory at a path, which need not exist. It is [OS] outside tests.
type Disk func(path string) Dir

// Dir is one directory. Its files from [fs.FS.Open] are [io.ReaderAt]s.
type Dir interface {
	fs.StatFS
	// OpenFile takes the flags of [os.OpenFile], and [Private].
	OpenFile(name string, flag int) (File, error)
	Rename(from, to string) error
	Remove(name string) error
	Mkdir(name string) error
	// Lock creates and locks a file, until it is closed or the process ends.
	Lock(name string) (io.Closer, error)
	// Sync makes earlier creates, renames and removals durable.
	Sync() error
	// Path returns a file's full name, for messages.
	Path(name string) string
}

// Private is a flag that gives a new file to its owner alone.
const Private = 1 << 30

// File is an open file.
type File interface {
	io.ReadWriteCloser
	io.ReaderAt
	io.WriterAt
	Truncate(size int64) error
	Chmod(mode fs.FileMode) error
	// Reserve sets zeroed space aside up to size, if the file system can.
	Reserve(size int64)
	// Sync makes the file's contents and size durable.
	Sync() error
}

// OS returns the directory at path.
func OS(path string) Dir { return osDir{path} }

type osDir struct{ path string }

func (d osDir) Open(name string) (fs.File, error) { return os.Open(d.Path(name)) }

func (d osDir) Stat(name string) (fs.FileInfo, error) { return os.Stat(d.Path(name)) }

func (d osDir) Path(name string) string { return filepath.Join(d.path, name) }

func (d osDir) OpenFile(name string, flag int) (File, error) {
	mode := fs.FileMode(0o640)
	if flag&Private != 0 {
		mode = 0o600
	}
	f, err := os.OpenFile(d.Path(name), flag&^Private, mode)
	if err != nil {
		return nil, err
	}
	return osFile{f, flag&os.O_APPEND != 0}, nil
}

func (d osDir) Rename(from, to string) error { return os.Rename(d.Path(from), d.Path(to)) }

func (d osDir) Remove(name string) error { return os.Remove(d.Path(name)) }

func (d osDir) Mkdir(name string) error { return os.Mkdir(d.Path(name), 0o750) }

func (d osDir) Lock(name string) (io.Closer, error) {
	lock := flock.New(d.Path(name))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, ErrLocked)
	}
	return lock, nil
}

func (d osDir) Sync() error {
	f, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type osFile struct {
	*os.File
	appends bool // It grows a line at a time, and no sync waits at its end.
}

func (f osFile) Write(b []byte) (int, error) {
	if !f.appends {
		defer WriteBehind(f.File)
	}
	return f.File.Write(b)
}

// TempPrefix starts the name of a file that is not yet whole. It is a prefix
// because Apache takes "snapshot.5.tmp" for a snapshot.
const TempPrefix = "partial."

// WriteAtomically gives name the bytes that write produces. After a crash or
// an error the file has all of them, or is as it was.
func WriteAtomically(dir Dir, name string, write func(io.Writer) error) error {
	return replace(dir, name, 0, func(f File) error { return write(f) })
}

// WriteWithMode is [WriteAtomically] for a file that is never more open than mode.
func WriteWithMode(dir Dir, name string, text []byte, mode fs.FileMode) error {
	// One that a crash has left may be read-only.
	if err := dir.Remove(TempPrefix + name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return replace(dir, name, Private, func(f File) error {
		if err := f.Chmod(mode); err != nil {
			return err
		}
		_, err := f.Write(text)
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

// Split returns the directory that holds a file, and the file's name in it.
func (disk Disk) Split(path string) (dir Dir, name string) {
	return disk(filepath.Dir(path)), filepath.Base(path)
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

// RemoveDurably removes a file, so that no later change can reach the disk without that.
func RemoveDurably(dir Dir, name string) error {
	if err := dir.Remove(name); err != nil {
		return err
	}
	return dir.Sync()
}

// RenameDurably is like [RemoveDurably].
func RenameDurably(dir Dir, from, to string) error {
	if err := dir.Rename(from, to); err != nil {
		return err
	}
	return dir.Sync()
}
