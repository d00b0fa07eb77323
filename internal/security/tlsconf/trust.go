package tlsconf

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/netip"
)

// WouldName reports whether a handshake with a caller at ip would ask for a
// certificate, and accept this chain.
func (s *Source) WouldName(ctx context.Context, chain []*x509.Certificate, ip netip.Addr) bool {
	if s.settings.ClientAuth == tls.NoClientCert || !s.TrustsCaller(chain) {
		return false
	}
	return !s.settings.VerifyHosts || !s.settings.VerifyCallerHosts || s.verifyCaller(ctx, chain[0], ip, nil) == nil
}

// TrustsCaller reports whether the trust store vouches for a chain that another
// source's handshake has shown.
func (s *Source) TrustsCaller(chain []*x509.Certificate) bool {
	roots := s.trusted.current()
	return len(chain) > 0 && roots != nil && verify(chain, roots, x509.ExtKeyUsageClientAuth) == nil
}

// verifyChain does for a server's certificates what crypto/tls would, but for the host.
func (s *Source) verifyChain(chain []*x509.Certificate) error {
	if err := verify(chain, s.trusted.current(), x509.ExtKeyUsageServerAuth); err != nil {
		return fmt.Errorf("%w; check the server's certificate, and that %strustStore.location holds its CA", err, s.settings.Prefix)
	}
	return nil
}

// verify takes nil roots for the system's.
func verify(chain []*x509.Certificate, roots *x509.CertPool, usage x509.ExtKeyUsage) error {
	options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	return err
}
