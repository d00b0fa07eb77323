package agestore

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

const ageMagic = "age-encryption.org/"

// download is an object's body, decrypted if it was encrypted.
type download struct {
	io.Closer
	name   string
	stored vfs.Download
	plain  io.Reader
}

func (d *download) open(config Config) error {
	stored := bufio.NewReader(&d.stored)
	if start, _ := stored.Peek(len(ageMagic)); string(start) != ageMagic {
		d.plain = stored
		return d.stored.Err
	}
	ring, err := readKeys(config.KeyFile, config.OldKeyFile)
	if err == nil {
		d.plain, err = age.Decrypt(stored, ring)
	}
	return d.classify(err)
}

func (d *download) Read(p []byte) (int, error) {
	n, err := d.plain.Read(p)
	return n, d.classify(err)
}

// classify tells a failure to download from a lack of the key, and both from damage.
func (d *download) classify(err error) error {
	switch {
	case err == nil:
		return nil
	case d.stored.Err != nil:
		return d.stored.Err
	case err == io.EOF: //nolint:errorlint // One that is wrapped means a file that ends too soon.
		return err
	}
	return explainFailure(d.name, err)
}

// explainFailure is for an object that could be downloaded, and not decrypted.
func explainFailure(name string, err error) error {
	if errors.Is(err, objectstore.ErrNoKey) {
		return fmt.Errorf("%s is encrypted: %w", name, err)
	}
	return fmt.Errorf("%w: decrypt %s: %v", objectstore.ErrDamaged, name, err) //nolint:errorlint // An EOF inside must not pass for the end.
}
