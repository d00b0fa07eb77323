package server

import (
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/agestore"
)

// openBucket returns nil for a nil store.
func openBucket(store objectstore.Store, secrets config.Secrets, spoolDir vfs.Dir) (_ *bucket.Bucket, err error) {
	if store == nil {
		return nil, nil
	}
	if secrets.UsesAge() {
		age := agestore.Config{KeyFile: secrets.AgeKeyFile, OldKeyFile: secrets.AgeOldKeyFile, SpoolDir: spoolDir.Path("")}
		if store, err = agestore.Open(store, age); err != nil {
			return nil, err
		}
	}
	return bucket.NewOn(store, spoolDir), nil
}
