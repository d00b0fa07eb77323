package console

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/port"
)

// proxyHeaders show that a connection's address is not the viewer's. What they say is never believed.
var proxyHeaders = []string{"Forwarded", "Via", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-Ip"}

// viewer returns the client that r's sender could be, or why it could be none.
func (c *Console) viewer(r *http.Request) (*auth.Principal, error) {
	who, err := c.Port.Vet(r.Context(), visitor(r))
	if err != nil {
		return nil, refusal{http.StatusForbidden, "not-admitted", err.Error()}
	}
	scheme, credential, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "digest") && !who.Authenticate("digest", []byte(credential)) {
		return nil, refusal{http.StatusForbidden, "not-admitted", "this server has the digest scheme turned off; sign out"}
	}
	if !who.MayBeServed() {
		return nil, refusal{http.StatusForbidden, "not-admitted", fmt.Sprintf(
			"this server serves only clients that authenticate by %s; a browser can give a digest password or an x509 certificate",
			strings.Join(c.Config.Auth.Required, " or "))}
	}
	return who, nil
}

// visitor credits a viewer with nothing that is a proxy's.
func visitor(r *http.Request) (v port.Visitor) {
	if slices.ContainsFunc(proxyHeaders, func(name string) bool { return r.Header[name] != nil }) {
		return v
	}
	if from, err := netip.ParseAddrPort(r.RemoteAddr); err == nil {
		v.From = from.Addr().Unmap().WithZone("")
	}
	if to, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		v.To = to.AddrPort().Addr().Unmap()
	}
	if r.TLS != nil {
		v.Certificates = r.TLS.PeerCertificates
	}
	return v
}
