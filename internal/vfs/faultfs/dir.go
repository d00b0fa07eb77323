package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing/fstest"

	"github.com/paddock-zk/paddock/internal/vfs"
)

type dir struct {
	disk *Disk
	path string
}

func (d dir) Path(name string) string { return filepath.Join(d.path, name) }

// change runs a step on the directory's entries.
func (d dir) change(op Op, name string, do func(parent *node) error) error {
	return d.disk.step(op, d.Path(name), func(fault error) error {
		switch parent := d.disk.find(d.path); {
		case op == SyncDir && errors.Is(fault, ErrSkipSync):
			return nil
		case fault != nil:
			return fault
		case parent == nil || !parent.isDir():
			return syscall.ENOENT
		default:
			return do(parent)
		}
	})
}

func (d dir) open(name string) (*file, error) {
	d.disk.mu.Lock()
	defer d.disk.mu.Unlock()
	n := d.disk.find(d.Path(name))
	if n == nil {
		return nil, &fs.PathError{Op: "open", Path: d.Path(name), Err: syscall.ENOENT}
	}
	return &file{disk: d.disk, node: n, path: d.Path(name)}, nil
}

func (d dir) Open(name string) (fs.File, error) {
	f, err := d.open(name)
	if err != nil || !f.node.isDir() {
		return f, err
	}
	d.disk.mu.Lock()
	defer d.disk.mu.Unlock()
	listing := fstest.MapFS{}
	for entry, n := range f.node.entries {
		listing[entry] = n.mapFile()
	}
	return listing.Open(".")
}

func (d dir) Stat(name string) (fs.FileInfo, error) {
	f, err := d.open(name)
	if err != nil {
		return nil, err
	}
	return f.Stat()
}

func (d dir) OpenFile(name string, flag int) (vfs.File, error) {
	f, err := d.open(name)
	switch {
	case err != nil && flag&os.O_CREATE != 0:
		if err := d.add(Create, name, &node{}); err != nil {
			return nil, err
		}
		return d.open(name)
	case err != nil:
		return nil, err
	case flag&os.O_EXCL != 0:
		return nil, &fs.PathError{Op: "open", Path: f.path, Err: syscall.EEXIST}
	case flag&os.O_TRUNC != 0:
		return f, f.Truncate(0)
	case flag&os.O_APPEND != 0:
		info, err := f.Stat()
		f.offset = info.Size()
		return f, err
	}
	return f, nil
}

func (d dir) Mkdir(name string) error { return d.add(Mkdir, name, newDir()) }

func (d dir) add(op Op, name string, n *node) error {
	return d.change(op, name, func(parent *node) error {
		if parent.entries[name] != nil {
			return syscall.EEXIST
		}
		parent.relink(link{to: name, node: n})
		return nil
	})
}

func (d dir) Rename(from, to string) error {
	return d.change(Rename, from, func(parent *node) error {
		if parent.entries[from] == nil {
			return syscall.ENOENT
		}
		if folder, name, moves := strings.Cut(to, "/"); moves {
			return parent.moveInto(parent.entries[folder], from, name)
		}
		if old := parent.entries[to]; old != nil && old.isDir() { // As [os.Rename] has it.
			return syscall.EEXIST
		}
		parent.relink(link{from, to, parent.entries[from]})
		return nil
	})
}

// moveInto stores the new name at once, so a power cut may leave a file both names, but never neither.
func (n *node) moveInto(folder *node, from, to string) error {
	if folder == nil || !folder.isDir() {
		return syscall.ENOENT
	}
	folder.entries[to], folder.syncedEntries[to] = n.entries[from], n.entries[from]
	n.relink(link{from: from})
	return nil
}

func (d dir) Remove(name string) error {
	return d.change(Remove, name, func(parent *node) error {
		n := parent.entries[name]
		if n == nil {
			return syscall.ENOENT
		}
		if len(n.entries) > 0 {
			return syscall.ENOTEMPTY
		}
		parent.relink(link{from: name})
		return nil
	})
}

func (d dir) Sync() error {
	return d.change(SyncDir, "", func(n *node) error {
		n.syncedEntries, n.links = maps.Clone(n.entries), nil
		return nil
	})
}

func (d dir) Lock(name string) (io.Closer, error) {
	d.disk.mu.Lock()
	defer d.disk.mu.Unlock()
	if d.disk.locked[d.Path(name)] {
		return nil, vfs.ErrLocked
	}
	d.disk.locked[d.Path(name)] = true
	return lock{d.disk, d.Path(name)}, nil
}

type lock struct {
	disk *Disk
	path string
}

func (l lock) Close() error {
	l.disk.mu.Lock()
	defer l.disk.mu.Unlock()
	delete(l.disk.locked, l.path)
	return nil
}
