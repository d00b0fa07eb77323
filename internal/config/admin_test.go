package config

import (
	"slices"
	"testing"
	"time"
)

func defaultAdmin() Admin {
	return Admin{Port: 8080, IdleTimeout: 30 * time.Second, CommandURL: "/commands", Snapshot: true, Restore: true, RateInterval: 5 * time.Minute}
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
