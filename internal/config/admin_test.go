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
		{AdminAsInApache(), "clientPortAddress=127.0.0.1", "127.0.0.1"},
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

func TestHTTPPortsAreNoWiderThanTheClientPorts(t *testing.T) {
	const (
		member = "myid=1\ninitLimit=5\nsyncLimit=5\nserver.2=b:1:2;2181\nserver.1=a:1:2"
		secure = "\nsecureClientPort=2281\nssl.keyStore.location=k.pem\nssl.trustStore.location=t.pem\n"
	)
	for lines, want := range map[string]string{
		"clientPort=2181": "",
		"clientPort=2181\nclientPortAddress=10.0.0.1":           "10.0.0.1",
		"clientPort=2181\nclientPortAddress=127.0.0.1" + secure: "127.0.0.1",
		secure + "secureClientPortAddress=10.0.0.2":             "10.0.0.2",
		"server.1=a:1:2;10.0.0.1:2181":                          "10.0.0.1",
		secure:                                                  "",
		member:                                                  "127.0.0.1",
		member + ";2181":                                        "0.0.0.0",
		member + ";[::1]:2181":                                  "::1",
		member + "\nclientPort=2181\nclientPortAddress=zk.test": "zk.test",
		member + secure + "secureClientPortAddress=10.0.0.2":    "10.0.0.2",
	} {
		report, err := Check(slices.Concat(AdminAsInApache(), from("zoo.cfg", "dataDir="+t.TempDir()+"\n"+lines)))
		if c := report.Config; err != nil || c.AdminHost() != want || c.MetricsHost() != want || c.Monitoring.PprofHost != "127.0.0.1" {
			t.Errorf("%q: got %q, %q and %q (%v), want %q", lines, c.AdminHost(), c.MetricsHost(), c.Monitoring.PprofHost, err, want)
		}
	}
}

func TestAdminSettingsThatAreRefused(t *testing.T) {
	for line, want := range map[string]string{
		"admin.commandURL=commands":          "like /commands",
		"admin.commandURL=/a/{b}":            "like /commands",
		"admin.commandURL=/a/../b":           "like /commands",
		"admin.commandURL=/metrics/":         "another path",
		"admin.console.hosts=http://zk:8080": "no scheme or port",
		"admin.forceHttps=true":              "ssl.quorum.keyStore.location",
		"admin.portUnification=true":         "ssl.quorum.keyStore.location",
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
