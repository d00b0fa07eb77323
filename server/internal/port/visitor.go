package port

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/netip"

	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/server/internal/auth"
)

var (
	errNoPort     = errors.New("this server has no client port; ask a member that has one")
	errOutOfReach = errors.New("no client port of this server listens where you could reach it; " +
		"ask from the server's own machine, or by an address on which it takes clients")
	errNoCertificate = errors.New("this server takes only clients with a certificate that it trusts; " +
		"show one to the admin port, which asks for it if admin.needClientAuth is set")
	errPlainText = errors.New("this server takes clients from other machines only by TLS; " +
		"set admin.forceHttps=true and use https, or ask on the server's own machine")
)

// Visitor is someone who has come to this server by another port.
type Visitor struct {
	// The two ends of its connection. They are zero if a proxy hides them.
	From, To netip.Addr
	// Certificates is a chain whose key it has proved to hold, if any.
	Certificates []*x509.Certificate
	Encrypted    bool
}

func (v Visitor) reaches(listener netip.AddrPort) bool {
	bound := listener.Addr()
	return bound.IsValid() && (bound.IsUnspecified() || bound == v.To || v.From.IsLoopback())
}

// Vet returns who v would be as a client that has said nothing yet, or why it could not connect.
func (p *Port) Vet(ctx context.Context, v Visitor) (*auth.Principal, error) {
	if !p.Addr().IsValid() && !p.SecureAddr().IsValid() {
		return nil, errNoPort
	}
	plain, secure := v.reaches(p.Addr()), v.reaches(p.SecureAddr())
	if !plain && !secure {
		return nil, errOutOfReach
	}
	if !plain && !v.Encrypted && !v.From.IsLoopback() {
		return nil, errPlainText
	}
	who, settings := auth.NewPrincipal(&p.cfg.Auth, v.From), &p.cfg.TLS
	if (secure || settings.ClientUnified) && p.tls.WouldName(ctx, v.Certificates, v.From) {
		if subject, err := tlsconf.FormatDN(v.Certificates[0].RawSubject); err == nil {
			who.Certified(subject)
			return who, nil
		}
	}
	if !plain && settings.Client.ClientAuth == tls.RequireAndVerifyClientCert {
		return nil, errNoCertificate
	}
	return who, nil
}

// TLS returns the stores of the clients' handshakes, or nil if no listener takes TLS.
func (p *Port) TLS() *tlsconf.Source { return p.tls }
