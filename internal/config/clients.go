package config

import (
	"cmp"
	"net"
	"slices"
	"strconv"
)

// ClientAddrs returns where these settings say that a client finds a server. A
// member whose line has no client port is taken to share this one's.
func (c *Config) ClientAddrs() (addrs []string) {
	add := func(host, ifWildcard string, port int) {
		if isWildcard(host) {
			host = ifWildcard
		}
		if addr := net.JoinHostPort(host, strconv.Itoa(port)); host != "" && port != 0 && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	if c.Ensemble == nil {
		add(c.Network.Address, "localhost", c.Network.Port)
		return addrs
	}
	add(c.Network.Address, "", c.Network.Port)
	for _, m := range c.Ensemble.Members {
		add(m.ClientHost, m.Host, cmp.Or(m.ClientPort, c.Network.Port))
	}
	return addrs
}
