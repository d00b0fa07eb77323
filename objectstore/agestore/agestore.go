// Package agestore encrypts the objects of any other store with age, so that the
// store never sees a znode. "age -d" reads what it writes.
//
// Keys that end in ".json" stay readable. They hold no znodes and live as long
// as the cluster, so to encrypt them would keep the first key in use for ever.
//
// Invariants: with a key file set, no byte of any other object is stored in the clear,
// whatever becomes of that file. A wrong key is never taken for damage, nor
// damage for a wrong key.
package agestore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"

	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

// Config names files of secret keys, as age-keygen writes them. They are read at
// every use, so a change takes effect at once. At least one must be set.
type Config struct {
	// KeyFile holds the keys that new objects are encrypted to: any one of them
	// decrypts. If it is empty, new objects are not encrypted.
	KeyFile string
	// OldKeyFile holds keys that only decrypt.
	OldKeyFile string
	// SpoolDir holds each upload meanwhile, encrypted, in an unnamed file. It
	// defaults to [os.TempDir].
	SpoolDir string
}

// Store is an [objectstore.Store] that encrypts. It also reads objects that were
// stored in the clear. Its listings give sizes as stored.
//
// Get fails with [objectstore.ErrNoKey] if no key fits. It, or a read, fails with
// [objectstore.ErrDamaged] at altered bytes.
type Store struct {
	inner
	config Config
}

// inner gives Store its List, Delete and String without giving it an exported field.
type inner = objectstore.Store

var _ objectstore.Store = (*Store)(nil)

// encrypter is a [Store], or a type that embeds one.
type encrypter interface{ encrypts(key string) bool }

// Open checks the key files. It does not touch inner.
func Open(inner objectstore.Store, config Config) (*Store, error) {
	if _, ok := inner.(encrypter); ok {
		return nil, fmt.Errorf("%s is encrypted already; give its keys only once", inner)
	}
	if config.KeyFile == "" && config.OldKeyFile == "" {
		return nil, errors.New("encryption needs a key file; make one with age-keygen")
	}
	if _, err := readKeys(config.KeyFile, config.OldKeyFile); err != nil {
		return nil, err
	}
	s := &Store{inner, config}
	if config.KeyFile != "" {
		if _, err := s.encrypt(io.Discard); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Put implements [objectstore.Store].
func (s *Store) Put(ctx context.Context, key string, body io.ReaderAt, size int64) error {
	if !s.encrypts(key) {
		return s.inner.Put(ctx, key, body, size)
	}
	if size < 0 {
		return s.failed(key, fmt.Errorf("%w: size %d is negative", fs.ErrInvalid, size))
	}
	upload, err := s.newUpload(body, size)
	if err != nil {
		return s.failed(key, err)
	}
	defer upload.spool.Close()
	return s.inner.Put(ctx, key, upload, upload.size)
}

// Create implements [objectstore.Store]. An empty body has nothing to hide, and
// is stored as it is so that a listing shows it to be empty.
func (s *Store) Create(ctx context.Context, key string, body []byte) error {
	if len(body) == 0 || !s.encrypts(key) {
		return s.inner.Create(ctx, key, body)
	}
	var ciphertext bytes.Buffer
	w, err := s.encrypt(&ciphertext)
	if err != nil {
		return s.failed(key, err)
	}
	_, err = w.Write(body)
	if err := errors.Join(err, w.Close()); err != nil {
		return s.failed(key, err)
	}
	return s.inner.Create(ctx, key, ciphertext.Bytes())
}

// Get implements [objectstore.Store].
func (s *Store) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	body, err := s.inner.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	d := &download{Closer: body, name: s.String() + "/" + key, stored: vfs.Download{Body: body}}
	if err := d.open(s.config); err != nil {
		body.Close()
		return nil, err
	}
	return d, nil
}

// ListAfter is [objectstore.ListAfter] on the store below.
func (s *Store) ListAfter(ctx context.Context, folder, key string) ([]objectstore.Object, error) {
	return objectstore.ListAfter(ctx, s.inner, folder, key)
}

// Advice returns the [objectstore.AdviceOf] the store below.
func (s *Store) Advice() []string { return objectstore.AdviceOf(s.inner) }

func (s *Store) encrypts(key string) bool {
	return s.config.KeyFile != "" && !strings.HasSuffix(key, ".json")
}

func (s *Store) failed(key string, err error) error {
	return fmt.Errorf("encrypt %s/%s: %w", s, key, err)
}
