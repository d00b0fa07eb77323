package config

import (
	"cmp"
	"time"
)

// Admin holds the settings of the admin server.
type Admin struct {
	Enabled     bool
	Address     string // Empty means that of the client port.
	Port        int
	IdleTimeout time.Duration // 0 means none.
}

func adminKeys(a *Admin) []key {
	return []key{
		{"admin.enableServer", "", boolean(&a.Enabled)},
		{"admin.serverAddress", "", address(&a.Address)},
		{"admin.serverPort", "8080", number(&a.Port, 1, property(0, 65535))},
		{"admin.idleTimeout", "30000", number(&a.IdleTimeout, time.Millisecond, property(off, maxInt))},
	}
}

// finishAdmin takes an address or a port as asking for the admin server.
func (p *parser) finishAdmin() {
	if !p.given("admin.enableServer") {
		p.cfg.Admin.Enabled = p.given("admin.serverAddress") || p.given("admin.serverPort")
	}
}

// AdminAsInApache returns the defaults of a server that starts from a zoo.cfg.
// Any other has no admin server until it asks for one.
func AdminAsInApache() []Setting {
	return FromMap("the defaults", map[string]string{"admin.enableServer": "true", "admin.serverAddress": "0.0.0.0"})
}

// AdminHost returns the host on which the admin server listens, or "" for every
// interface. Unless it is told to, it listens no more widely than the client port.
func (c *Config) AdminHost() string {
	if c.Network.NoPort {
		return cmp.Or(c.Admin.Address, "127.0.0.1")
	}
	return cmp.Or(c.Admin.Address, c.Network.Address)
}
