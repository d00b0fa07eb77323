package tlsconf

import "crypto/x509"

// TrustsCaller reports whether the trust store vouches for a chain that another
// source's handshake has shown.
func (s *Source) TrustsCaller(chain []*x509.Certificate) bool {
	options := x509.VerifyOptions{
		Roots: s.trusted.current(), Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}
	if len(chain) == 0 || options.Roots == nil {
		return false
	}
	for _, cert := range chain[1:] {
		options.Intermediates.AddCert(cert)
	}
	_, err := chain[0].Verify(options)
	return err == nil
}
