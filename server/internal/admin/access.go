package admin

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/port"
)

// This file decides who may use the routes that show paths, sessions or data.

// Refusal is an error with its HTTP status. Any other error is a 500. The console sends it as JSON.
type Refusal struct {
	Status  int    `json:"-"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

// Refuse returns a [Refusal].
func Refuse(status int, code, message string) error { return Refusal{status, code, message} }

func (r Refusal) Error() string { return r.Message }

func notAdmitted(message string) error { return Refuse(http.StatusForbidden, "not-admitted", message) }

// Admit returns the superuser that r's sender has proved to be, or else the client that
// it could be on the client port. If it could be none, the error is a [Refusal].
func (s *Server) Admit(r *http.Request, clients *port.Port) (*auth.Principal, error) {
	if err := checkOrigin(s.cfg, r); err != nil {
		return nil, err
	}
	if _, ok := digestOf(r); !ok && strings.HasPrefix(strings.ToLower(r.Header.Get("Authorization")), base64Scheme) {
		return nil, Refuse(http.StatusBadRequest, "bad-request", base64Scheme+" takes USER:PASSWORD in standard base64, with its padding")
	}
	if proven := s.provenIdentity(r); proven.IsSuper() {
		return proven, nil
	}
	who, err := clients.CheckCaller(r.Context(), CallerOf(r))
	if err != nil {
		return nil, notAdmitted(err.Error())
	}
	if password, ok := digestOf(r); ok && !who.Authenticate("digest", password) {
		return nil, notAdmitted("this server has the digest scheme turned off; sign out, or send no password")
	}
	if !who.MayBeServed() {
		return nil, notAdmitted(fmt.Sprintf("this server serves only clients that authenticate by %s; "+
			"HTTP can carry a digest password or an x509 certificate, and a superuser's always does", strings.Join(s.cfg.Auth.Required, " or ")))
	}
	return who, nil
}

// provenIdentity returns who r's sender has proved to be, by a password or a certificate.
// No ACL and no address makes a superuser, nor does skipACL.
func (s *Server) provenIdentity(r *http.Request) *auth.Principal {
	caller := CallerOf(r)
	who := auth.NewPrincipal(&s.cfg.Auth, caller.From)
	if password, ok := digestOf(r); ok {
		who.Authenticate("digest", password) // With that scheme off, it proves nothing.
	}
	if s.cfg.Auth.X509.Enabled && s.clients != nil && s.clients.TrustsCaller(caller.Certificates) {
		if subject, err := tlsconf.FormatDN(caller.Certificates[0].RawSubject); err == nil {
			who.Certified(subject)
		}
	}
	return who
}

// base64Scheme can carry a password that ends in a space, which HTTP would drop.
const base64Scheme = "digest-base64"

func digestOf(r *http.Request) (userAndPassword []byte, ok bool) {
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, base64Scheme) {
		userAndPassword, err := base64.StdEncoding.DecodeString(credential)
		return userAndPassword, err == nil
	}
	return []byte(credential), strings.EqualFold(scheme, "digest")
}

// proxyHeaders show that a connection's address is not the caller's. What they say is never believed.
var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip"}

// CallerOf describes r's sender, and credits it with nothing that is a proxy's.
func CallerOf(r *http.Request) (caller port.Caller) {
	caller.Encrypted = r.TLS != nil
	if slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header[name] != nil }) {
		return caller
	}
	if from, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
		caller.From = from.Addr().Unmap().WithZone("")
	}
	if to, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		caller.To = to.AddrPort().Addr().Unmap()
	}
	if r.TLS != nil {
		caller.Certificates = r.TLS.PeerCertificates
	}
	return caller
}
