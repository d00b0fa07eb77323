package vfs

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// Files hold every znode's data, so other users may not read them.
const (
	fileMode = 0o640
	dirMode  = 0o750
)

// OS returns the directory at path.
func OS(path string) Dir { return osDir{path} }

type osDir struct{ path string }

func (d osDir) Open(name string) (fs.File, error) { return os.Open(d.Path(name)) }

func (d osDir) Stat(name string) (fs.FileInfo, error) { return os.Stat(d.Path(name)) }

func (d osDir) Path(name string) string { return filepath.Join(d.path, name) }

func (d osDir) OpenFile(name string, flag int) (File, error) {
	mode := fs.FileMode(fileMode)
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

func (d osDir) Mkdir(name string) error { return os.Mkdir(d.Path(name), dirMode) }

func (d osDir) Lock(name string) (io.Closer, error) {
	lock := flock.New(d.Path(name))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, ErrLocked)
	}
	return lock, nil
}

func (d osDir) Sync() error { return syncAndClose(os.Open(d.path)) }

func syncAndClose(f *os.File, err error) error {
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

type osFile struct {
	*os.File
	appends bool // Such a file grows a line at a time and is not synced, so it needs no writeBehind.
}

func (f osFile) Write(b []byte) (int, error) {
	n, err := f.File.Write(b)
	if !f.appends {
		writeBehind(f.File)
	}
	return n, err
}
