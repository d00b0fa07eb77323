// Package agestore encrypts the objects of any other store with age, so that the
// store never sees a znode. "age -d" reads what it writes.
//
// Keys that end in ".json" stay readable. They hold no znodes and live as long
// as the cluster, so to encrypt them would keep the first key in use for ever.
//
// Invariants: with a key file set, no other object is stored in the clear,
// whatever becomes of that file. A wrong key is never taken for damage, nor
// damage for a wrong key.
package agestore

import (
	"github.com/paddock-zk/paddock/internal/bucket/encryption"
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
type Store struct{ *shared }

// shared gives Store its methods without giving it an exported field.
type shared = encryption.Store

var _ objectstore.Store = (*Store)(nil)

// Open checks the key files. It does not touch inner.
func Open(inner objectstore.Store, config Config) (*Store, error) {
	keys := encryption.Config{KeyFile: config.KeyFile, OldKeyFile: config.OldKeyFile}
	store, err := encryption.Open(inner, keys, vfs.SpoolDir(config.SpoolDir))
	if err != nil {
		return nil, err
	}
	return &Store{store}, nil
}
