package config

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func defaultAdmin() Admin {
	return Admin{
		Port: 8080, IdleTimeout: 30 * time.Second, CommandURL: "/commands",
		Snapshot: true, Restore: true, MaxRestoreBytes: 4 << 30, RateInterval: 5 * time.Minute, Console: true,
	}
}

func TestWhereTheAdminServerListens(t *testing.T) {
	const off = "off"
	for _, c := range []struct {
		defaults    []Setting
		lines, want string
	}{
		{nil, "", off},
		{nil, "clientPortAddress=127.0.0.1\nadmin.enableServer=true", "127.0.0.1"},
		{nil, "clientPortAddress=127.0.0.1\nadmin.serverAddress=0.0.0.0", "0.0.0.0"},
		{AdminAsInApache(), "clientPortAddress=127.0.0.1", "0.0.0.0"},
		{AdminAsInApache(), "zookeeper.admin.serverAddress=::1", "::1"},
		{AdminAsInApache(), "admin.enableServer=false\nadmin.serverPort=9000", off},
	} {
		cfg, _, err := Parse(slices.Concat(c.defaults, file(c.lines)))
		got := cfg.AdminHost()
		if !cfg.Admin.Enabled {
			got = off
		}
		if err != nil || got != c.want {
			t.Errorf("%v and %q: got %q (%v), want %q", c.defaults, c.lines, got, err, c.want)
		}
	}
}

func TestAdminSettingsThatAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"admin.commandURL=commands":                      "like /commands",
		"admin.commandURL=/a/{b}":                        "like /commands",
		"admin.commandURL=/a/../b":                       "like /commands",
		"admin.commandURL=/metrics/":                     "another path",
		"admin.console.hosts=http://zk:8080":             "no scheme or port",
		"admin.forceHttps=true":                          "ssl.quorum.keyStore.location",
		"admin.portUnification=true":                     "ssl.quorum.keyStore.location",
		"IPAuthenticationProvider.usexforwardedfor=true": "no header",
	} {
		if _, _, err := Parse(file("admin.enableServer=true\n" + line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestConsoleGivesWayToCommandsAtItsPath(t *testing.T) {
	cfg, warnings, err := Parse(file("admin.commandURL=/console"))
	if err != nil || cfg.Admin.Console || len(warnings) != 1 || !strings.Contains(warnings[0], "admin.console.enabled=false") {
		t.Errorf("the console is on: %t, with the warnings %q and the error %v", cfg.Admin.Console, warnings, err)
	}
}
