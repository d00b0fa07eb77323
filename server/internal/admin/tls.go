package admin

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tlsconf"
)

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

// ClientCertificate returns the one that r came with, if the clients' trust store vouches for it.
func (s *Server) ClientCertificate(r *http.Request) *x509.Certificate {
	if r.TLS == nil || s.clients == nil || !s.clients.TrustsCaller(r.TLS.PeerCertificates) {
		return nil
	}
	return r.TLS.PeerCertificates[0]
}
