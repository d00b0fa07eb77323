package storage

import (
	"path/filepath"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs"
)

// PeekState reads a directory's state without its lock, so it is safe beside a running server.
func PeekState(cfg *config.Config, disk vfs.Disk) (State, error) {
	d := &Dir{Snapshots: disk(filepath.Join(cfg.Storage.DataDir, versionDir)), cfg: cfg}
	return d.readState()
}
