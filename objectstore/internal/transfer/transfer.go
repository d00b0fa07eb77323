// Package transfer is for code that transforms an object on its way to or from a
// store, by compression or by encryption.
package transfer

import (
	"errors"
	"io"
	"os"

	"github.com/paddock-zk/paddock/internal/vfs"
)

// Spool returns a file in dir to hold an upload. It has no name, so a crash
// leaves nothing behind. An empty dir means [os.TempDir].
func Spool(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, vfs.TempPrefix+"upload-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Download reads an object's body and remembers a failure. A decoder reports that
// as bad input, though it is no sign of damage.
type Download struct {
	Body io.Reader
	Err  error // Never [io.EOF].
}

func (d *Download) Read(p []byte) (int, error) {
	n, err := d.Body.Read(p)
	if err != nil && err != io.EOF {
		d.Err = err
	}
	return n, err
}
