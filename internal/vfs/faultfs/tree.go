package faultfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// OpenTree is [vfs.OpenTree] on this disk. A power cut can part the two halves of
// a rename there, as each is in a folder of its own.
func (d *Disk) OpenTree(path string) (vfs.Tree, error) {
	t := tree{dir{d, filepath.Clean(path)}}
	_, err := t.Stat(".")
	return t, err
}

type tree struct{ dir }

func (t tree) split(name string) (parent dir, base string) {
	return dir{t.disk, filepath.Dir(t.Path(name))}, filepath.Base(name)
}

func (t tree) Close() error { return nil }

func (t tree) Create(name string) (vfs.File, error) {
	parent, base := t.split(name)
	return parent.OpenFile(base, os.O_CREATE|os.O_EXCL)
}

func (t tree) MkdirAll(folder string) error {
	parent := t.dir
	for name := range strings.SplitSeq(folder, "/") {
		if _, err := parent.Stat(name); errors.Is(err, fs.ErrNotExist) {
			if err := parent.Mkdir(name); err != nil {
				return err
			}
		}
		parent.path = parent.Path(name)
	}
	return nil
}

func (t tree) Rename(from, to string) error {
	source, old := t.split(from)
	target, name := t.split(to)
	return target.change(Rename, name, func(parent *node) error {
		n := t.disk.find(t.Path(from))
		if n == nil {
			return syscall.ENOENT
		}
		t.disk.find(source.path).relink(link{from: old})
		parent.relink(link{to: name, node: n})
		return nil
	})
}

func (t tree) Link(from, to string) error {
	f, err := t.open(from)
	if err != nil {
		return err
	}
	parent, base := t.split(to)
	return parent.add(Link, base, f.node)
}

func (t tree) Remove(name string) error {
	parent, base := t.split(name)
	return parent.Remove(base)
}

func (t tree) Sync(folder string) error { return dir{t.disk, t.Path(folder)}.Sync() }
