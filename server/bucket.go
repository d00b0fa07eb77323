package server

import (
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/objectstore/agestore"
	"github.com/paddock-zk/paddock/objectstore/archive"
)

// openArchive returns nil for a nil store.
func openArchive(store objectstore.Store, secrets config.Secrets, spoolDir string) (_ *archive.Archive, err error) {
	if store == nil {
		return nil, nil
	}
	if secrets.UsesAge() {
		store, err = agestore.Open(store, agestore.Config{KeyFile: secrets.AgeKeyFile, OldKeyFile: secrets.AgeOldKeyFile, SpoolDir: spoolDir})
		if err != nil {
			return nil, err
		}
	}
	return archive.New(store, spoolDir), nil
}
