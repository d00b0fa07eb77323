package server

import (
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/bucket/encryption"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

// openBucket returns nil for a nil store.
func openBucket(store objectstore.Store, secrets config.Secrets, spoolDir vfs.Dir) (_ *bucket.Bucket, err error) {
	if store == nil {
		return nil, nil
	}
	if secrets.UsesAge() {
		store, err = encryption.Open(store, encryption.Config{KeyFile: secrets.AgeKeyFile, OldKeyFile: secrets.AgeOldKeyFile}, spoolDir)
		if err != nil {
			return nil, err
		}
	}
	return bucket.NewOn(store, spoolDir), nil
}
