package admin

import (
	"crypto/tls"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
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
