// Package tlsconf turns a family of settings, ssl.* or ssl.quorum.*, into TLS for
// connections that are accepted or dialled. It reads Java's key and trust stores, and
// prints and checks distinguished names as Java does.
//
// Invariant: each handshake uses the stores as they are on disk at that moment or,
// of one that is broken, the last contents that were sound. Open connections stay.
package tlsconf

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"time"
)

// Settings is one family of settings.
type Settings struct {
	Prefix               string // Of its keys, for messages: "ssl." or "ssl.quorum.".
	KeyStore, TrustStore Store
	Reload               bool

	MinVersion, MaxVersion uint16
	CipherSuites           []uint16 // For TLS 1.2. Nil means Go's defaults.
	// ClientAuth is what a caller must show. Any certificate that it asks for is verified.
	ClientAuth tls.ClientAuthType

	VerifyHosts       bool
	VerifyCallerHosts bool // It counts only with VerifyHosts.
	ReverseDNS        bool
}

// Store says where a key or trust store is, and how to open it.
type Store struct {
	Path         string // Empty means none.
	Password     string
	PasswordFile string // It wins over Password.
}

// Source makes handshakes. Its methods are safe for concurrent use.
type Source struct {
	settings   Settings
	identities *watched[[]tls.Certificate]
	trusted    *watched[*x509.CertPool]
	resolver   resolver
}

// Open reads the stores. Without a trust store, a server that is dialled is
// checked against the system's authorities, and no caller's certificate is trusted.
func Open(settings Settings, log *slog.Logger) (*Source, error) {
	s := &Source{settings: settings, resolver: net.DefaultResolver}
	s.identities = &watched[[]tls.Certificate]{
		key: settings.Prefix + "keyStore.location", store: settings.KeyStore, reloads: settings.Reload, log: log,
		decode: func(store []byte, password string) ([]tls.Certificate, error) {
			identities, err := decodeIdentities(store, password)
			if err == nil {
				logCertificates(identities, settings.KeyStore.Path, log)
			}
			return identities, err
		},
	}
	s.trusted = &watched[*x509.CertPool]{
		key: settings.Prefix + "trustStore.location", store: settings.TrustStore, reloads: settings.Reload, log: log,
		decode: decodePool,
	}
	if err := errors.Join(s.identities.refresh(), s.trusted.refresh()); err != nil {
		return nil, err
	}
	return s, nil
}

func logCertificates(identities []tls.Certificate, path string, log *slog.Logger) {
	for _, identity := range identities {
		subject, _ := FormatDN(identity.Leaf.RawSubject) // It has been parsed before.
		log := log.With("file", path, "subject", subject, "expires", identity.Leaf.NotAfter)
		if time.Now().After(identity.Leaf.NotAfter) {
			log.Warn("loaded a certificate that has expired; renew it")
		} else {
			log.Info("loaded a certificate")
		}
	}
}

func decodePool(store []byte, password string) (*x509.CertPool, error) {
	certs, err := decodeTrusted(store, password)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	for _, cert := range certs {
		pool.AddCert(cert)
	}
	return pool, nil
}

// ServerConfig is for a listener that makes its own handshakes, such as an HTTP server's.
func (s *Source) ServerConfig() *tls.Config { return s.serverConfig(nil) }

// serverConfig takes the hosts that callers are expected from, if any are.
func (s *Source) serverConfig(expected []string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		config := s.baseConfig()
		config.ClientAuth = s.settings.ClientAuth
		config.ClientCAs = s.trusted.current()
		if config.ClientCAs == nil {
			config.ClientCAs = x509.NewCertPool()
		}
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if !s.settings.VerifyHosts || !s.settings.VerifyCallerHosts || len(state.PeerCertificates) == 0 {
				return nil
			}
			return s.verifyCaller(hello.Context(), state.PeerCertificates[0], remoteIP(hello.Conn), expected)
		}
		return config, nil
	}}
}

func (s *Source) baseConfig() *tls.Config {
	return &tls.Config{
		Certificates: s.identities.current(),
		MinVersion:   s.settings.MinVersion, MaxVersion: s.settings.MaxVersion, CipherSuites: s.settings.CipherSuites,
		SessionTicketsDisabled: true, // A resumed session would outlive a change of the stores.
	}
}
