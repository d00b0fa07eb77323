package faultfs

import (
	"bytes"
	"errors"
	"io/fs"
	"path"
	"testing/fstest"
)

// file is an open file or directory.
type file struct {
	disk   *Disk
	node   *node
	path   string
	offset int64
}

func (f *file) Close() error { return nil }

// Chmod succeeds, as this disk has one user.
func (f *file) Chmod(fs.FileMode) error { return nil }

func (f *file) ReadAt(b []byte, offset int64) (int, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return bytes.NewReader(f.node.data).ReadAt(b, offset)
}

func (f *file) Read(b []byte) (int, error) {
	n, err := f.ReadAt(b, f.offset)
	f.offset += int64(n)
	if n > 0 {
		return n, nil
	}
	return 0, err
}

// WriteAt that fails has written half, as on a disk that fills.
func (f *file) WriteAt(b []byte, offset int64) (int, error) {
	err := f.disk.step(Write, f.path, func(fault error) error {
		if fault != nil {
			b = b[:len(b)/2]
		}
		f.node.write(b, int(offset))
		return fault
	})
	return len(b), err
}

func (f *file) Write(b []byte) (int, error) {
	n, err := f.WriteAt(b, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.disk.step(Truncate, f.path, func(fault error) error {
		if fault == nil {
			f.node.edit(edit{offset: int(size)})
		}
		return fault
	})
}

func (f *file) Reserve(size int64) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if int(size) > len(f.node.data) {
		f.node.edit(edit{int(size), []byte{}})
	}
}

// Sync that fails does as Linux does: the data still reads back, but no later sync stores it.
func (f *file) Sync() error {
	return f.disk.step(Sync, f.path, func(fault error) error {
		n := f.node
		if errors.Is(fault, ErrSkipSync) {
			return nil
		}
		if fault == nil {
			resize := edit{offset: len(n.data)}
			n.syncedData = resize.apply(n.stored(allSurvive))
		}
		n.edits = nil
		return fault
	})
}

func (f *file) Stat() (fs.FileInfo, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	name := path.Base(path.Join(".", f.path))
	return fstest.MapFS{name: f.node.mapFile()}.Stat(name)
}

// mapFile lets package fstest describe and list nodes.
func (n *node) mapFile() *fstest.MapFile {
	if n.isDir() {
		return &fstest.MapFile{Mode: fs.ModeDir | 0o750}
	}
	return &fstest.MapFile{Data: n.data, Mode: 0o640}
}
