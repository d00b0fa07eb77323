// Package faultfs is a disk in memory, for tests. It fails on cue, and it keeps
// apart what is synced from what is not, so that it can show what a power cut leaves.
//
// It promises no more than POSIX and a disk do: a sector and a rename are atomic,
// and changes to one name keep their order. The rest may be lost in any mix.
package faultfs

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// Op is a kind of [Step].
type Op string

// These are all the calls that change a disk.
const (
	Create   Op = "create"
	Write    Op = "write"
	Truncate Op = "truncate"
	Sync     Op = "sync"
	Rename   Op = "rename"
	Remove   Op = "remove"
	Mkdir    Op = "mkdir"
	SyncDir  Op = "sync directory"
)

// Step is a change that is about to be made.
type Step struct {
	Op   Op
	Path string
}

func (s Step) String() string { return string(s.Op) + " " + s.Path }

// Disk is safe for concurrent use. Its paths are absolute.
type Disk struct {
	stepping sync.Mutex // Makes a hook and its step one event.
	hook     func(Step) error

	mu     sync.Mutex
	root   *node
	locked map[string]bool
}

// New returns an empty disk.
func New() *Disk { return &Disk{root: newDir(), locked: map[string]bool{}} }

// Before sets a hook that runs before each step. Its error fails the step. No
// other step runs meanwhile, so it may take a copy with [Disk.Kill].
func (d *Disk) Before(hook func(Step) error) {
	d.stepping.Lock()
	defer d.stepping.Unlock()
	d.hook = hook
}

// step gives change the hook's error, as a call that fails may yet have an effect.
func (d *Disk) step(op Op, path string, change func(fault error) error) error {
	d.stepping.Lock()
	defer d.stepping.Unlock()
	var fault error
	if d.hook != nil {
		fault = d.hook(Step{op, path})
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := change(fault); err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}

// find returns nil if there is nothing at path.
func (d *Disk) find(path string) *node {
	n := d.root
	for name := range strings.SplitSeq(filepath.ToSlash(path), "/") {
		if name != "" && n != nil {
			n = n.entries[name]
		}
	}
	return n
}

// Dir is a [vfs.Disk].
func (d *Disk) Dir(path string) vfs.Dir { return dir{d, filepath.Clean(path)} }

type dir struct {
	disk *Disk
	path string
}

func (d dir) Path(name string) string { return filepath.Join(d.path, name) }

// change runs a step on the directory's entries.
func (d dir) change(op Op, name string, do func(parent *node) error) error {
	return d.disk.step(op, d.Path(name), func(fault error) error {
		switch parent := d.disk.find(d.path); {
		case op == SyncDir && errors.Is(fault, ErrForgotten):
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
	return &file{disk: d.disk, node: n, path: d.Path(name), unlisted: maps.Clone(n.entries)}, nil
}

func (d dir) Open(name string) (fs.File, error) { return d.open(name) }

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
		if old := parent.entries[to]; old != nil && old.isDir() { // As [os.Rename] has it.
			return syscall.EEXIST
		}
		parent.relink(link{from, to, parent.entries[from]})
		return nil
	})
}

func (d dir) Remove(name string) error {
	return d.change(Remove, name, func(parent *node) error {
		if n := parent.entries[name]; n == nil {
			return syscall.ENOENT
		} else if len(n.entries) > 0 {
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
