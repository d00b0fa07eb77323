package admin

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/config"
)

// checkOrigin keeps out the other sites that are open in a caller's browser, and so
// share the caller's address and certificate. Its error is a [Refusal].
func checkOrigin(cfg *config.Config, r *http.Request) error {
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		return Refuse(http.StatusForbidden, "other-origin", "a page of another origin may not ask for this; open the address itself")
	}
	// A site can point its own name at this server, and is then of the same origin. It cannot pass TLS.
	if host := (&url.URL{Host: r.Host}).Hostname(); r.TLS == nil && !isOwnHostName(cfg, host) {
		return Refuse(http.StatusForbidden, "unknown-host",
			fmt.Sprintf("this server does not know itself as %.255q; use its IP address, or add that name to admin.console.hosts", host))
	}
	return nil
}

func isOwnHostName(cfg *config.Config, host string) bool {
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	machine, _ := os.Hostname() // Without it, there is one name less.
	names := append([]string{"localhost", machine, cfg.Admin.Address, cfg.Monitoring.PprofHost, cfg.Network.Address, cfg.TLS.Address}, cfg.Admin.ConsoleHosts...)
	if cfg.Ensemble != nil {
		self := cfg.Ensemble.Self()
		names = append(names, self.Host, self.ClientHost)
	}
	return slices.ContainsFunc(names, func(name string) bool {
		return name == "*" || name != "" && strings.EqualFold(strings.TrimSuffix(name, "."), strings.TrimSuffix(host, "."))
	})
}
