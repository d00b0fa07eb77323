// Package vfs is Paddock's access to files: interfaces that tests can put on a faulty
// disk, writes that survive a crash, spool files for uploads, and operators' text files.
package vfs

import (
	"errors"
	"io"
	"io/fs"
	"path/filepath"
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
	// Rename may move a file into a folder of this directory, as "folder/name".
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

// Split returns the directory that holds a file, and the file's name in it.
func (disk Disk) Split(path string) (dir Dir, name string) {
	return disk(filepath.Dir(path)), filepath.Base(path)
}
