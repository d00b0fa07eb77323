package server

import (
	"fmt"
	"net/http"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/admin/console"
	"github.com/paddock-zk/paddock/server/internal/status"
)

// AdminAddr returns the host:port of the admin server, or "" if there is none.
// The setting "admin.serverPort": "0" starts one on a free port.
func (s *Server) AdminAddr() string { return s.admin.Addr() }

func (s *Server) startAdmin(answers *status.Reporter, settings map[string]string) {
	(&admin.Commands{
		Reporter: answers, Admin: s.admin, Orders: s.orders, Settings: config.Shown(config.FromMap("Config.Settings", settings)),
		Snapshot: s.snapshot, Restore: s.restore, Log: s.log,
	}).Mount()
	(&console.Console{Reporter: answers, Admin: s.admin, Bucket: s.bucket, Log: s.log}).Mount()
	s.admin.Handle("GET /metrics", admin.Prometheus(s.cfg.Monitoring, s.metrics, s.log))
	s.admin.Handle("GET /healthz", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "live") }))
	(&admin.Readiness{Reporter: answers, Admin: s.admin}).Mount()
	s.admin.Start()
}
