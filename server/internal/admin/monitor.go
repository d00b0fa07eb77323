package admin

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/security/preauth"
)

const (
	requestTime = 10 * time.Second
	// answerTime must outlast the longest profile.
	answerTime = longestProfile + time.Minute
	idleTime   = 5 * time.Minute
)

// Monitor runs the ports for Prometheus and for profiles, and the pause monitor, if the
// settings ask for them. None of them needs a leader.
type Monitor struct {
	log     *slog.Logger
	servers []*http.Server
	serving sync.WaitGroup
	tasks   base.TaskGroup
}

// StartMonitor opens the ports, and begins to watch for pauses.
func StartMonitor(all *config.Config, registry *metrics.Registry, log *slog.Logger) (*Monitor, error) {
	m, cfg := &Monitor{log: log}, all.Monitoring
	var err error
	if cfg.Prometheus {
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", Prometheus(cfg, registry, log))
		err = m.serve("metrics", "metricsProvider", all.MetricsHost(), cfg.MetricsPort, mux)
	}
	if cfg.Pprof && err == nil {
		err = m.serve("profiles", "pprof", cfg.PprofHost, cfg.PprofPort, profiles(all))
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	if cfg.Pauses.Enabled {
		m.tasks.Start(pauseMonitor{cfg.Pauses, &registry.Pauses, log}.run)
	}
	return m, nil
}

func (m *Monitor) serve(what, keys, host string, port int, handler http.Handler) error {
	listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return fmt.Errorf("cannot serve %s: %w; stop what holds the port, or change %s.httpPort or %[3]s.httpHost", what, err, keys)
	}
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: requestTime, WriteTimeout: answerTime, IdleTimeout: idleTime,
		ErrorLog: slog.NewLogLogger(m.log.Handler(), slog.LevelWarn),
	}
	preauth.NewLimiter(what, preauth.MaxHTTP, m.log).Guard(server)
	m.servers = append(m.servers, server)
	m.serving.Go(func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			m.log.Error("no longer listening for "+what, "error", err)
		}
	})
	m.log.Info("listening for "+what, "address", listener.Addr().String())
	return nil
}

// Close ends all that [StartMonitor] began.
func (m *Monitor) Close() {
	for _, server := range m.servers {
		server.Close()
	}
	m.serving.Wait()
	m.tasks.Stop()
}
