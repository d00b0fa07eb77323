package admin

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tlsconf"
)

// secure reads the stores. As in Apache, the port uses the peers', and the x509
// scheme names only those whom the clients' trust store knows too.
func (s *Server) secure(cfg *config.Config) (_ *tls.Config, err error) {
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

// ClientCertificate returns the one that r came with, if the clients' trust store vouches for it.
func (s *Server) ClientCertificate(r *http.Request) *x509.Certificate {
	if r.TLS == nil || s.clients == nil || !s.clients.TrustsCaller(r.TLS.PeerCertificates) {
		return nil
	}
	return r.TLS.PeerCertificates[0]
}

// unifiedListener takes plain text and TLS. It tells them apart off the accepting
// goroutine, so that a silent caller holds up no other.
type unifiedListener struct {
	net.Listener
	tls      *tls.Config
	patience time.Duration // 0 means no limit.
	insecure *metrics.Counter

	open     context.Context
	close    context.CancelFunc
	accepted chan accepted
	running  sync.WaitGroup
}

type accepted struct {
	conn net.Conn
	err  error
}

func unify(plain net.Listener, config *tls.Config, patience time.Duration, insecure *metrics.Counter) net.Listener {
	l := &unifiedListener{Listener: plain, tls: config, patience: patience, insecure: insecure, accepted: make(chan accepted)}
	l.open, l.close = context.WithCancel(context.Background())
	l.running.Go(func() {
		for l.open.Err() == nil {
			if socket, err := plain.Accept(); err != nil {
				l.offer(accepted{err: err})
			} else {
				l.running.Go(func() { l.sort(socket) })
			}
		}
	})
	return l
}

func (l *unifiedListener) sort(socket net.Conn) {
	defer context.AfterFunc(l.open, func() { socket.Close() })()
	if l.patience > 0 {
		_ = socket.SetReadDeadline(time.Now().Add(l.patience)) // It fails only if Sniff will. The HTTP server sets its own.
	}
	conn := socket
	isTLS, err := tlsconf.Sniff(socket)
	if isTLS {
		conn = tls.Server(socket, l.tls)
	} else if err == nil {
		l.insecure.Add(1)
	}
	if err != nil || !l.offer(accepted{conn: conn}) {
		socket.Close()
	}
}

func (l *unifiedListener) offer(a accepted) (taken bool) {
	select {
	case l.accepted <- a:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *unifiedListener) Accept() (net.Conn, error) {
	select {
	case a := <-l.accepted:
		return a.conn, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *unifiedListener) Close() error {
	l.close()
	defer l.running.Wait()
	return l.Listener.Close()
}
