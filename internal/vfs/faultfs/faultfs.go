// Package faultfs is a disk in memory, for tests. It fails on cue, and it keeps
// apart what is synced from what is not, so that it can show what a power cut leaves.
//
// It promises no more than POSIX and a disk do: a sector and a rename are atomic,
// and changes to one name keep their order. The rest may be lost in any mix.
package faultfs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"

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
	Link     Op = "link"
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

// ErrSkipSync, from a hook, makes a sync succeed and do nothing, as if the code lacked it.
var ErrSkipSync = errors.New("the sync is left out")

// Disk is safe for concurrent use. Its paths are absolute.
type Disk struct {
	stepping sync.Mutex // Makes a hook and its step one event.
	hook     func(Step) error

	mu     sync.Mutex
	root   *node
	locked map[string]bool
}

// New returns an empty disk.
func New() *Disk { return newDisk(newDir()) }

func newDisk(root *node) *Disk { return &Disk{root: root, locked: map[string]bool{}} }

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
