package vfs

import (
	"io"
	"io/fs"
	"os"
)

// Tree is a directory and its folders. Names have slashes, and none leads out of
// it, even by a symbolic link.
type Tree interface {
	fs.StatFS
	io.Closer
	// Create makes a file that must be new.
	Create(name string) (File, error)
	MkdirAll(folder string) error
	Rename(from, to string) error
	// Link gives a file a second name, which must be new.
	Link(from, to string) error
	Remove(name string) error
	// Sync makes the changes to one folder's entries durable.
	Sync(folder string) error
}

// OpenTree returns the directory at path, which must exist.
func OpenTree(path string) (Tree, error) {
	root, err := os.OpenRoot(path)
	if err != nil {
		return nil, err
	}
	return osTree{root}, nil
}

type osTree struct{ *os.Root }

func (t osTree) Open(name string) (fs.File, error) { return t.Root.Open(name) }

func (t osTree) Create(name string) (File, error) {
	f, err := t.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{File: f}, nil
}

func (t osTree) MkdirAll(folder string) error { return t.Root.MkdirAll(folder, dirMode) }

func (t osTree) Sync(folder string) error { return syncAndClose(t.Root.Open(folder)) }
