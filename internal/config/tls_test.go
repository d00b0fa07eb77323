package config

import (
	"crypto/tls"

	"github.com/paddock-zk/paddock/internal/tlsconf"
)

func defaultTLS() TLS {
	family := tlsconf.Settings{
		Prefix: "ssl.quorum.", Reload: true, MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS13,
		ClientAuth: tls.RequireAndVerifyClientCert, VerifyHosts: true, VerifyCallerHosts: true,
	}
	return TLS{Quorum: family}
}
