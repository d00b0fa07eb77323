package server

import (
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/vfs"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// Conflicts returns a warning, with its remedy, if the data directory overrides the
// members that settings list. It changes nothing, and is safe beside a running server.
func Conflicts(settings map[string]string) (warnings []string) {
	cfg, _, err := config.Parse(config.FromMap("settings", settings))
	if err != nil || cfg.Ensemble == nil || !cfg.Reconfig {
		return nil
	}
	state, err := storage.PeekState(&cfg, vfs.OS)
	if err != nil {
		return []string{"cannot compare the members with those in the data directory: " + err.Error()}
	}
	if conflict := recovery.MembersConflict(cfg.Ensemble, state); conflict != "" {
		return []string{conflict}
	}
	return nil
}
