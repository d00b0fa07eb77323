package config

import (
	"cmp"
	"net"
	"slices"
	"strconv"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// ClientAddrs returns where these settings say that a client finds a server. A
// member whose line has no client port is taken to share this one's.
func (c *Config) ClientAddrs() (addrs []string) {
	add := func(host, ifWildcard string, port int) {
		if ensemble.IsWildcard(host) {
			host = ifWildcard
		}
		if addr := net.JoinHostPort(host, strconv.Itoa(port)); host != "" && port != 0 && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	host, port, isSecurePort := c.CommandPort()
	if c.Ensemble == nil {
		add(host, "localhost", port)
		return addrs
	}
	add(host, "", port)
	for _, m := range c.Ensemble.Members {
		if isSecurePort { // A line names only the plain one.
			add(m.Host, "", port)
		} else {
			add(m.ClientHost, m.Host, cmp.Or(m.ClientPort, port))
		}
	}
	return addrs
}

// CommandPort returns the client port that Paddock's own commands use, as the settings bind it.
func (c *Config) CommandPort() (host string, port int, isSecurePort bool) {
	if c.CommandsUseTLS() && c.TLS.HasPort {
		return c.TLS.Address, c.TLS.Port, true
	}
	return c.Network.Address, c.Network.Port, false
}

// CommandsUseTLS reports whether Paddock's own commands reach the servers by TLS:
// if client.secure says so, or else if the settings name no other way in.
func (c *Config) CommandsUseTLS() bool {
	if c.TLS.Commands != "" {
		return c.TLS.Commands == "true"
	}
	hasPlainPort := func(m ensemble.Member) bool { return m.ClientPort != 0 }
	return c.TLS.HasPort && c.Network.NoPort && (c.Ensemble == nil || !slices.ContainsFunc(c.Ensemble.Members, hasPlainPort))
}
