package server

import (
	"github.com/paddock-zk/paddock/internal/archive"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/encrypted"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/objectstore"
)

// openArchive returns nil for a nil store.
func openArchive(store objectstore.Store, secrets config.Secrets, spoolDir vfs.Dir) (_ *archive.Archive, err error) {
	if store == nil {
		return nil, nil
	}
	if secrets.UsesAge() {
		store, err = encrypted.Open(store, encrypted.Config{KeyFile: secrets.AgeKeyFile, OldKeyFile: secrets.AgeOldKeyFile}, spoolDir)
		if err != nil {
			return nil, err
		}
	}
	return archive.NewOn(store, spoolDir), nil
}
