package console

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
)

// This file keeps out the other sites that are open in a viewer's browser, and so
// share the viewer's address and certificate.

var confinement = map[string]string{
	// Trusted types leave a script no way to turn text into markup.
	"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
		"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
	"Cross-Origin-Resource-Policy": "same-origin",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Referrer-Policy":              "no-referrer",
	"Cache-Control":                "no-store",
}

func confined(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range confinement {
			w.Header().Set(name, value)
		}
		next.ServeHTTP(w, r)
	})
}

func (c *Console) checkOrigin(r *http.Request) error {
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		return refusal{http.StatusForbidden, "other-origin", "a page of another origin may not use the console; open the console itself"}
	}
	// A site can point its own name at this server, and is then of the same origin. It cannot pass TLS.
	if host := (&url.URL{Host: r.Host}).Hostname(); r.TLS == nil && !c.goesBy(host) {
		return refusal{http.StatusForbidden, "unknown-host",
			fmt.Sprintf("this server does not know itself as %.255q; use its IP address, or add that name to admin.console.hosts", host)}
	}
	return nil
}

func (c *Console) goesBy(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	cfg := c.Config
	machine, _ := os.Hostname() // Without it, there is one name less.
	names := append([]string{"localhost", machine, cfg.Admin.Address, cfg.Network.Address, cfg.TLS.Address}, cfg.Admin.ConsoleHosts...)
	if cfg.Ensemble != nil {
		self := cfg.Ensemble.Self()
		names = append(names, self.Host, self.ClientHost)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == "*" || name != "" && strings.EqualFold(strings.TrimSuffix(name, "."), strings.TrimSuffix(host, "."))
	})
}
