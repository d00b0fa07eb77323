package config

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Admin holds the settings of the admin server.
type Admin struct {
	Enabled     bool
	Address     string // As given: see [Config.AdminHost].
	Port        int
	IdleTimeout time.Duration // 0 means none.
	CommandURL  string        // With no slash at its end.

	ForceHTTPS     bool
	Unified        bool // The port takes plain text and TLS.
	NeedClientAuth bool

	Snapshot, Restore bool
	MaxRestoreBytes   int64         // Of an uploaded snapshot, uncompressed.
	RateInterval      time.Duration // The least time between two snapshots, or two restores.

	Console      bool
	ConsoleHosts []string // More names by which a browser may call it, or "*".
}

// ConsolePath is where the admin server has the web console.
const ConsolePath = "/console/"

func adminKeys(a *Admin) []key {
	return []key{
		{"admin.enableServer", "", boolean(&a.Enabled)},
		{"admin.serverAddress", "", address(&a.Address)},
		{"admin.serverPort", "8080", number(&a.Port, 1, property(0, 65535))},
		{"admin.idleTimeout", "30000", number(&a.IdleTimeout, time.Millisecond, property(off, maxInt))},
		{"admin.commandURL", "/commands", a.setCommandURL},
		{"admin.forceHttps", "false", boolean(&a.ForceHTTPS)},
		{"admin.portUnification", "false", boolean(&a.Unified)},
		{"admin.needClientAuth", "false", boolean(&a.NeedClientAuth)},
		{"admin.snapshot.enabled", "true", boolean(&a.Snapshot)},
		{"admin.restore.enabled", "true", boolean(&a.Restore)},
		{"admin.restore.maxSize", "4GiB", size(&a.MaxRestoreBytes)},
		{"admin.rateLimiterIntervalInMS", "300000", number(&a.RateInterval, time.Millisecond, decimal(0, maxInt))},
		{"admin.console.enabled", "true", boolean(&a.Console)},
		{"admin.console.hosts", "", a.setConsoleHosts},
	}
}

var urlPath = regexp.MustCompile(`^(/[\w~-][\w~.-]*)*$`)

func (a *Admin) setCommandURL(value string) error {
	a.CommandURL = strings.TrimSuffix(value, "/")
	if !urlPath.MatchString(a.CommandURL) {
		return errors.New("not a plain path; write it like /commands")
	}
	if a.CommandURL == "/metrics" || strings.HasPrefix(a.CommandURL+"/", "/debug/") {
		return errors.New("the admin server has other pages there; choose another path")
	}
	return nil
}

var consoleHost = regexp.MustCompile(`^(\*|[\w-]+(\.[\w-]+)*\.?)$`)

func (a *Admin) setConsoleHosts(value string) error {
	a.ConsoleHosts = listedNames(value)
	if slices.ContainsFunc(a.ConsoleHosts, func(host string) bool { return !consoleHost.MatchString(host) }) {
		return errors.New("not a list of host names; write it like zk.example.com,zk, with no scheme or port, or as * for any")
	}
	return nil
}

// finishAdmin takes an address or a port as asking for the admin server.
func (p *parser) finishAdmin() {
	if !p.given("admin.enableServer") {
		p.cfg.Admin.Enabled = p.given("admin.serverAddress") || p.given("admin.serverPort")
	}
	if a := &p.cfg.Admin; a.Console && strings.HasPrefix(a.CommandURL+"/", ConsolePath) {
		a.Console = false
		p.warnings = append(p.warnings, describe(p.entries["admin.commandURL"].Setting)+
			": the console would be there, and so is off; choose another path, or set admin.console.enabled=false")
	}
	switch a := p.cfg.Admin; {
	case !a.Enabled:
	case a.ForceHTTPS:
		p.requireStores("admin.forceHttps", &p.cfg.TLS.Quorum, a.NeedClientAuth)
	case a.Unified:
		p.requireStores("admin.portUnification", &p.cfg.TLS.Quorum, a.NeedClientAuth)
	case a.NeedClientAuth:
		p.ignore("admin.needClientAuth", "ignored: the admin server takes plain text from anyone; set admin.forceHttps=true")
	}
}

// AdminAsInApache returns the defaults of a server that starts from a zoo.cfg.
// Any other has no admin server until it asks for one.
func AdminAsInApache() []Setting {
	return FromMap(SourceDefault, map[string]string{"admin.enableServer": "true"})
}

// AdminHost returns the host on which the admin server listens, or "" for every interface.
func (c *Config) AdminHost() string { return cmp.Or(c.Admin.Address, c.defaultHTTPHost()) }

// defaultHTTPHost is no wider than the client ports. The plain one comes first: where only
// TLS is open to other machines, a port for plain HTTP should not be. Call it after [Config.Identify].
func (c *Config) defaultHTTPHost() string {
	switch {
	case !c.Network.NoPort:
		return c.Network.Address
	case c.TLS.HasPort:
		return c.TLS.Address
	}
	return "127.0.0.1"
}

// Shown is [Merge] with every secret hidden, for an admin client.
func Shown(settings []Setting) map[string]string {
	shown := Merge(settings)
	for key, value := range shown {
		shown[key] = withoutSecrets(Setting{Key: key, Value: value})
	}
	return shown
}
