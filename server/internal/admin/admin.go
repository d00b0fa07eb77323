// Package admin is the admin port: an HTTP server with Apache's admin commands, on which
// others mount routes, and the access checks that all routes share. It also has the ports
// for Prometheus and for profiles, and the pause monitor.
package admin

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/security/preauth"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
)

// closeGrace is how long a stop waits for the answers that are under way.
const closeGrace = 2 * time.Second

// Server is the admin server. One that is turned off takes routes all the same,
// and serves none.
type Server struct {
	cfg      *config.Config
	log      *slog.Logger
	routes   *http.ServeMux
	http     *http.Server
	listener net.Listener    // Nil if the server is off.
	clients  *tlsconf.Source // Nil unless callers show certificates.
	running  sync.WaitGroup
	closing  []func()
}

// Listen binds the port. Nothing is answered until [Server.Start].
func Listen(cfg *config.Config, m *metrics.Admin, log *slog.Logger) (_ *Server, err error) {
	s := &Server{cfg: cfg, log: log, routes: http.NewServeMux()}
	s.http = &http.Server{
		Handler:      s.routes,
		ReadTimeout:  cfg.Admin.IdleTimeout,
		WriteTimeout: cfg.Admin.IdleTimeout, // A command that may take longer moves it on.
		IdleTimeout:  cfg.Admin.IdleTimeout,
		ErrorLog:     stdlog.New(errorLog{log}, "", 0),
	}
	preauth.NewLimiter("admin", preauth.MaxHTTP, log).Guard(s.http)
	if !cfg.Admin.Enabled {
		return s, nil
	}
	var secure *tls.Config
	if cfg.Admin.ForceHTTPS || cfg.Admin.Unified {
		if secure, err = s.openTLS(cfg); err != nil {
			return nil, err
		}
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(cfg.AdminHost(), strconv.Itoa(cfg.Admin.Port)))
	if err != nil {
		err = fmt.Errorf("admin server: %w: stop what holds the port, change admin.serverPort or admin.serverAddress, "+
			"or set admin.enableServer=false", err)
		if cfg.Ensemble == nil {
			return nil, err
		}
		// Apache's members do the same, so several on one host often share the default.
		log.Warn("going on without an admin server", "error", err)
		return s, nil
	}
	switch {
	case cfg.Admin.ForceHTTPS:
		s.listener = tls.NewListener(listener, secure)
	case cfg.Admin.Unified:
		s.listener = newUnifiedListener(listener, secure, cfg.Admin.IdleTimeout, &m.PlainAdminConnections, log)
	default:
		s.listener = listener
	}
	return s, nil
}

// Handle adds a route, before or after the start. The pattern is an [http.ServeMux]'s.
func (s *Server) Handle(pattern string, handler http.Handler) { s.routes.Handle(pattern, handler) }

// BeforeClose has [Server.Close] call stop first, to end a route's long work. It must come before the start.
func (s *Server) BeforeClose(stop func()) { s.closing = append(s.closing, stop) }

// Addr returns the host:port that is bound, or "".
func (s *Server) Addr() string {
	if s.listener == nil {
		return ""
	}
	return s.listener.Addr().String()
}

// ConsoleURL returns where the console is, or "". Its host may be a wildcard.
func (s *Server) ConsoleURL() string {
	if !s.cfg.Admin.Console || s.listener == nil {
		return ""
	}
	address := url.URL{Scheme: "http", Host: s.Addr(), Path: config.ConsolePath}
	if s.cfg.Admin.ForceHTTPS {
		address.Scheme = "https"
	}
	return address.String()
}

// Start begins to answer.
func (s *Server) Start() {
	if s.listener == nil {
		return
	}
	s.log.Info("the admin server listens", "admin", s.Addr())
	s.running.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("the admin server has stopped; restart the server to get it back", "error", err)
		}
	})
}

// Close frees the port, and cuts off the answers that outlast closeGrace.
func (s *Server) Close() {
	if s.listener == nil {
		return
	}
	for _, stop := range s.closing {
		stop()
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
	s.running.Wait()
	s.listener.Close() // In case it never started.
}

// errorLog takes net/http's error messages. It drops those about a caller that hangs
// up before a TLS handshake, as a health check does. Only their text tells them apart.
type errorLog struct{ log *slog.Logger }

func (l errorLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	isHangUp := strings.HasSuffix(text, ": EOF") || strings.HasSuffix(text, syscall.ECONNRESET.Error())
	if !isHangUp || !strings.HasPrefix(text, "http: TLS handshake error") {
		l.log.Info(text)
	}
	return len(line), nil
}

// openTLS reads the stores. As in Apache, the port uses the peers', and the x509
// scheme names only those whom the clients' trust store knows too.
func (s *Server) openTLS(cfg *config.Config) (_ *tls.Config, err error) {
	settings := cfg.TLS.Quorum
	settings.ClientAuth, settings.VerifyCallerHosts = tls.NoClientCert, false
	if cfg.Admin.NeedClientAuth {
		settings.ClientAuth = tls.RequireAndVerifyClientCert
		clients := tlsconf.Settings{Prefix: cfg.TLS.Client.Prefix, TrustStore: cfg.TLS.Client.TrustStore, Reload: cfg.TLS.Client.Reload}
		if s.clients, err = tlsconf.Open(clients, s.log); err != nil {
			return nil, err
		}
	}
	source, err := tlsconf.Open(settings, s.log)
	if err != nil {
		return nil, err
	}
	return source.ServerConfig(), nil
}
