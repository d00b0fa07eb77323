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

// Caller is someone who has reached this server by another port, such as the admin server's.
type Caller struct {
	// The two ends of its connection. They are zero if a proxy hides them.
	From, To netip.Addr
	// Certificates is a chain whose key it has proved to hold, if any.
	Certificates []*x509.Certificate
	Encrypted    bool
}

func (c Caller) reaches(listener netip.AddrPort) bool {
	bound := listener.Addr()
	return bound.IsValid() && (bound.IsUnspecified() || bound == c.To || c.From.IsLoopback())
}

// CheckCaller returns who caller would be as a client that has not logged in, or why it could not connect.
func (p *Port) CheckCaller(ctx context.Context, caller Caller) (*auth.Principal, error) {
	if !p.Addr().IsValid() && !p.SecureAddr().IsValid() {
		return nil, errNoPort
	}
	plain, secure := caller.reaches(p.Addr()), caller.reaches(p.SecureAddr())
	if !plain && !secure {
		return nil, errOutOfReach
	}
	if !plain && !caller.Encrypted && !caller.From.IsLoopback() {
		return nil, errPlainText
	}
	who, settings := auth.NewPrincipal(&p.cfg.Auth, caller.From), &p.cfg.TLS
	if (secure || settings.ClientUnified) && p.tls.WouldName(ctx, caller.Certificates, caller.From) {
		if subject, err := tlsconf.FormatDN(caller.Certificates[0].RawSubject); err == nil {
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
