package server

import (
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/server/internal/commands"
	"github.com/paddock-zk/paddock/server/internal/words"
)

// AdminAddr returns the host:port of the admin server, or "" if there is none.
// The setting "admin.serverPort": "0" starts one on a free port.
func (s *Server) AdminAddr() string { return s.admin.Addr() }

func (s *Server) startAdmin(answers *words.Words, settings map[string]string) {
	(&commands.Commands{
		Words: answers, Admin: s.admin, Settings: config.Shown(config.FromMap("Config.Settings", settings)),
		Snapshot: s.snapshot, Restore: s.restore, Log: s.log,
	}).Mount()
	s.admin.Start()
}
