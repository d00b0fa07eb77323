package config

import (
	"cmp"
	"net"
	"strconv"
)

// ClientAddrs returns where the servers take clients, as far as the settings say.
func (c *Config) ClientAddrs() (addrs []string) {
	add := func(host, fallback string, port int) {
		if host == "" || net.ParseIP(host).IsUnspecified() {
			host = fallback
		}
		if port != 0 {
			addrs = append(addrs, net.JoinHostPort(host, strconv.Itoa(port)))
		}
	}
	port := c.Network.Port
	if c.Network.NoPort {
		port = 0
	}
	if c.Ensemble == nil {
		add(c.Network.Address, "localhost", port)
		return addrs
	}
	if c.Network.Address != "" && !net.ParseIP(c.Network.Address).IsUnspecified() {
		add(c.Network.Address, "", port)
		port = 0 // This file is one member's own, so its port says nothing of the others'.
	}
	for _, m := range c.Ensemble.Members {
		add(m.ClientHost, m.Host, cmp.Or(m.ClientPort, port))
	}
	return addrs
}
