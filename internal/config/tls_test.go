package config

import (
	"crypto/tls"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/security/tlsconf"
)

func defaultTLS() TLS {
	family := tlsconf.Settings{
		Prefix: "ssl.quorum.", Reload: true, MinVersion: tls.VersionTLS12, MaxVersion: tls.VersionTLS13,
		ClientAuth: tls.RequireAndVerifyClientCert, VerifyHosts: true, VerifyCallerHosts: true,
	}
	client := family
	client.Prefix, client.VerifyCallerHosts = "ssl.", false
	return TLS{Client: client, Quorum: family}
}

const clientStores = "ssl.keyStore.location=/k\nssl.trustStore.location=/t\n"

func TestTLSAccepted(t *testing.T) {
	const all13 = "TLS_AES_128_GCM_SHA256,TLS_AES_256_GCM_SHA384,TLS_CHACHA20_POLY1305_SHA256"
	for lines, change := range map[string]func(*tlsconf.Settings){
		"ssl.keyStore.type=pkcs12\nssl.sslProvider=OPENSSL\nssl.crl=False\nssl.clientAuth=": func(*tlsconf.Settings) {},

		`ssl.keyStore.password=#a "${b}"`:                   func(s *tlsconf.Settings) { s.KeyStore.Password = `#a "${b}"` },
		"zookeeper.ssl.clientAuth=WANT":                     func(s *tlsconf.Settings) { s.ClientAuth = tls.VerifyClientCertIfGiven },
		"client.certReload=false":                           func(s *tlsconf.Settings) { s.Reload = false },
		"ssl.protocol=TLSv1.2":                              func(s *tlsconf.Settings) { s.MaxVersion = tls.VersionTLS12 },
		"ssl.protocol=TLSv1.3\nssl.quorum.protocol=TLSv1.3": func(s *tlsconf.Settings) { s.MinVersion = tls.VersionTLS13 },
		"ssl.enabledProtocols=TLSv1.1, TLSv1.2":             func(s *tlsconf.Settings) { s.MaxVersion = tls.VersionTLS12 },
		"ssl.ciphersuites=" + all13:                         func(s *tlsconf.Settings) { s.MinVersion = tls.VersionTLS13 },
		"ssl.ciphersuites=TLS_DHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384": func(s *tlsconf.Settings) {
			s.MaxVersion, s.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384}
		},
	} {
		t.Run(lines, func(t *testing.T) {
			if warnings := expect(t, file(lines), func(c *Config) { change(&c.TLS.Client) }); warnings != nil {
				t.Errorf("got warnings %q", warnings)
			}
		})
	}
}

func TestOneSuiteOfTLS13BringsTheOthers(t *testing.T) {
	warnings := expect(t, file("ssl.ciphersuites=TLS_AES_256_GCM_SHA384,TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384"), func(c *Config) {
		c.TLS.Client.CipherSuites = []uint16{tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384}
	})
	if len(warnings) != 1 || !strings.Contains(warnings[0], "on or off together") {
		t.Errorf("got warnings %q", warnings)
	}
}

func TestTLSRefused(t *testing.T) {
	for lines, want := range map[string]string{
		"secureClientPort=2281\nssl.keyStore.location=/k": "set ssl.trustStore.location",
		"secureClientPortAddress=localhost":               "set secureClientPort",
		"ssl.keyStore.type=BCFKS":                         "keytool -importkeystore",
		"ssl.ocsp=true":                                   "revoked",
		"ssl.quorum.crl=true":                             "revoked",
		"ssl.context.supplier.class=a.B":                  "Java class",
		"ssl.authProvider=spiffe":                         "Java class",
		"ssl.clientAuth=false":                            `"need" "want" "none"`,
		"ssl.enabledProtocols=TLSv1":                      "unsafe",
		"ssl.enabledProtocols=TLS1.2":                     "not a version",
		"ssl.ciphersuites=TLS_RSA_WITH_RC4_128_SHA":       "none of these",
		"X509AuthenticationProvider.superUser=admin":      "CN=admin",
	} {
		if strings.HasPrefix(lines, "ssl.") {
			lines = allInUse + lines
		}
		if _, _, err := Parse(file(lines)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", lines, err, want)
		}
	}
}

func TestCommandsFindTheSecurePort(t *testing.T) {
	const secure, limits = clientStores + "secureClientPort=2281\n", "initLimit=5\nsyncLimit=5\n"
	for lines, want := range map[string]string{
		secure:                     "TLS localhost:2281",
		secure + "clientPort=2181": "localhost:2181",
		secure + "clientPort=2181\nclient.secure=true":                                    "TLS localhost:2281",
		clientStores + "clientPort=2181\nclient.portUnification=true\nclient.secure=true": "TLS localhost:2181",
		secure + limits + "server.1=a:1:2\nserver.2=b:1:2\nserver.3=c:1:2":                "TLS a:2281 b:2281 c:2281",
		secure + limits + "server.1=a:1:2;3\nserver.2=b:1:2;3\nserver.3=c:1:2;3":          "a:3 b:3 c:3",
	} {
		c, _, err := Parse(from("zoo.cfg", "dataDir=/data\n"+lines))
		got := strings.Join(c.ClientAddrs(), " ")
		if c.CommandsUseTLS() {
			got = "TLS " + got
		}
		if got != want || err != nil {
			t.Errorf("%s: got %q, %v; want %q", lines, got, err, want)
		}
	}
}
