package server

import (
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/server/internal/admin"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/status"
)

// startMonitoring comes before recovery, so that a server that waits can say for what.
func (s *Server) startMonitoring(answers *status.Reporter, wait *recovery.Wait) (err error) {
	s.metrics.AddSource(answers.Report)
	s.metrics.AddSource(func(r *metrics.Reading) {
		writable, _ := s.port.Watch()
		if reason := wait.Reason(); reason != "" && writable == nil {
			r.Sentence("waiting_for", reason, wait.Topic())
		}
	})
	s.admin.Handle("GET /metrics", admin.Prometheus(s.cfg.Monitoring, s.metrics, s.log))
	s.monitor, err = admin.StartMonitor(s.cfg, s.metrics, s.log)
	return err
}
