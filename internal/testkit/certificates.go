package testkit

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Cert is a certificate and its key.
type Cert struct {
	*x509.Certificate
	Key *ecdsa.PrivateKey
	t   testing.TB
}

// NewCA returns an authority that vouches for itself.
func NewCA(t testing.TB, name string) *Cert {
	t.Helper()
	return (&Cert{t: t}).Sign(&x509.Certificate{Subject: pkix.Name{CommonName: name}, IsCA: true, BasicConstraintsValid: true})
}

// Issue returns a certificate for a common name, and for host names or addresses.
func (c *Cert) Issue(name string, hosts ...string) *Cert {
	c.t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	return c.Sign(template)
}

// Sign gives template a new key and, unless it has an end, a day's validity.
func (c *Cert) Sign(template *x509.Certificate) *Cert {
	c.t.Helper()
	template.NotBefore = time.Now().Add(-24 * time.Hour)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(24 * time.Hour)
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	c.check(err)
	parent, signer := c.Certificate, c.Key
	if parent == nil {
		parent, signer = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	c.check(err)
	cert, err := x509.ParseCertificate(der)
	c.check(err)
	return &Cert{cert, key, c.t}
}

// PEM returns the certificate as text.
func (c *Cert) PEM() []byte { return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Raw}) }

// KeyPEM returns the key as text.
func (c *Cert) KeyPEM() []byte {
	der, err := x509.MarshalPKCS8PrivateKey(c.Key)
	c.check(err)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// KeyStore writes a PEM key store, and returns its path.
func (c *Cert) KeyStore() string { return c.write(append(c.KeyPEM(), c.PEM()...)) }

// TrustStore writes a PEM store that trusts c, and returns its path.
func (c *Cert) TrustStore() string { return c.write(c.PEM()) }

// ClientConfig trusts c, and shows the certificates given, whatever the server asks for.
func (c *Cert) ClientConfig(own ...*Cert) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(c.Certificate)
	if len(own) > 0 {
		shown := &tls.Certificate{PrivateKey: own[0].Key}
		for _, cert := range own {
			shown.Certificate = append(shown.Certificate, cert.Raw)
		}
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return shown, nil }
	}
	return config
}

func (c *Cert) write(data []byte) string {
	path := filepath.Join(c.t.TempDir(), "store.pem")
	c.check(os.WriteFile(path, data, 0o600))
	return path
}

func (c *Cert) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
