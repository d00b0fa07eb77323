package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const noFile = "(no file)"

// identify parses threeServers and the given lines, beside a myid file.
func identify(t *testing.T, myid, lines string) (Config, error) {
	t.Helper()
	dir := t.TempDir()
	if myid != noFile {
		if err := os.WriteFile(filepath.Join(dir, "myid"), []byte(myid), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	cfg, _, err := Parse(from("zoo.cfg", threeServers+"dataDir="+dir+"\n"+lines))
	if err != nil {
		t.Fatal(err)
	}
	err = cfg.Identify()
	return cfg, err
}

func TestIDAsPeopleSaveIt(t *testing.T) {
	for _, test := range []struct{ myid, lines string }{
		{myid: "2"}, {myid: "2\n"}, {myid: "2\r\n"}, {myid: "2\rsecond line"}, {myid: " 002 \n\n"}, {myid: "\n2\n3\n"},
		{myid: "\ufeff2\r\n"}, {myid: "\xff\xfe2\x00\r\x00\n\x00"},
		{myid: noFile, lines: "myid=2"}, {myid: "2", lines: "myid=2"},
	} {
		if cfg, err := identify(t, test.myid, test.lines); err != nil || cfg.Ensemble.ID != 2 {
			t.Errorf("%q: id %d, error %v", test, cfg.Ensemble.ID, err)
		}
	}
}

func TestMemberFindsItsPriorityInASharedList(t *testing.T) {
	for value, want := range map[string]int32{"7": 7, "1:10,2:5": 5, "1 : 10, 2 : 5,": 5, "1:10": 0} {
		if cfg, err := identify(t, "2", "leaderPriority="+value); err != nil || cfg.Ensemble.Priority != want {
			t.Errorf("%q: priority %d, error %v", value, cfg.Ensemble.Priority, err)
		}
	}
	for _, value := range []string{"1:10,5", "1:10 2:5", "2:1,2:3", "2:-1", "zk2:5", "1,2"} {
		if _, _, err := Parse(from("zoo.cfg", threeServers+"leaderPriority="+value)); err == nil || !strings.Contains(err.Error(), "leaderPriority") {
			t.Errorf("%q: error %v", value, err)
		}
	}
}

func TestIdentityRefused(t *testing.T) {
	for _, test := range []struct{ myid, lines, want string }{
		{noFile, "", "myid is missing; write this server's id"},
		{noFile, "myid=4", "the myid setting says 4, but there is no server.4 line"},
		{"4", "", "myid says 4, but there is no server.4 line"},
		{"", "", `myid: "" is not a server id`},
		{"server.1", "", `"server.1" is not a server id`},
		{"-1", "", "not a server id"},
		{"1", "myid=2", "says 1, but the myid setting says 2"},
		{"255", "server.255=d:2888:3888\nextendedTypesEnabled=true", "no id above 254"},
		{"128", "server.128=d:2888:3888\nextendedTypesEnabled=true\nemulate353TTLNodes=true", "no id above 127"},
		{"1", "server.1=a:2888:3888;2181\nclientPort=2182", "disagrees with clientPort=2182"},
		{"1", "server.1=a:2888:3888;2181\nclientPortAddress=127.0.0.1", "disagrees with clientPortAddress=127.0.0.1"},
		{"1", "clientPortAddress=127.0.0.1", "neither clientPort nor server.1 gives a client port"},
	} {
		if _, err := identify(t, test.myid, test.lines); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%.40q: error %v, want %q", test, err, test.want)
		}
	}
}

func TestMemberTakesClientsWhereItsOwnLineSays(t *testing.T) {
	for lines, want := range map[string]Network{
		"server.2=b:2888:3888;2182":                                          {NoPort: true},
		"clientPort=0":                                                       {},
		"clientPort=2181\nclientPortAddress=a":                               {Address: "a", Port: 2181},
		"server.1=a:2888:3888;2181\nclientPort=2181":                         {Address: "0.0.0.0", Port: 2181},
		"server.1=a:2888:3888;[::1]:2181\nclientPortAddress=0:0:0:0:0:0:0:1": {Address: "::1", Port: 2181},
		"server.1=a:2888:3888;a:2181\nclientPortAddress=0.0.0.0":             {Address: "a", Port: 2181},
	} {
		cfg, err := identify(t, "1", lines)
		if got := cfg.Network; err != nil || got.Address != want.Address || got.Port != want.Port || got.NoPort != want.NoPort {
			t.Errorf("%q: got %+v, %v", lines, got, err)
		}
	}
}

func TestEnsembleWarnings(t *testing.T) {
	for lines, want := range map[string]string{
		"peerType=Participant":            "",
		"server.4=d:2888:3888:observer":   "",
		"peerType=observer":               "peerType=observer: ignored: server.1 says participant",
		"server.4=d:2888:3888":            "4 voters survive no more failures than 3",
		"server.257=d:2888:3888:observer": "server.1 and server.257 could give out the same session id",
	} {
		cfg, err := identify(t, "1", lines)
		got := strings.Join(cfg.EnsembleWarnings(), "\n")
		if err != nil || !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s: warnings %q, error %v; want %q", lines, got, err, want)
		}
	}
}
