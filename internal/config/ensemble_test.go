package config

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	limits       = "dataDir=/data\ninitLimit=10\nsyncLimit=5\n"
	threeServers = limits + "server.3=c:2888:3888\nserver.1=a:2888:3888\nserver.2=b:2888:3888\n"
)

// expectMember is expect for threeServers and then the given lines.
func expectMember(t *testing.T, lines string, change func(*ensemble.Config)) []string {
	t.Helper()
	return expect(t, from("zoo.cfg", threeServers+lines), func(c *Config) {
		c.Network.Port, c.Network.NoPort = 0, true
		c.PeerSASL = PeerSASL{LearnerSection: "QuorumLearner", ServerSection: "QuorumServer", Principal: "zkquorum/localhost"}
		c.Ensemble = &ensemble.Config{

			Tick: 3 * time.Second, InitLimit: 10, SyncLimit: 5, DialTimeout: 5 * time.Second,
			LeaderServes: true, ObserverSyncs: true, DrainTime: 2 * time.Second,
		}
		for i, host := range []string{"a", "b", "c"} {
			c.Ensemble.Members = append(c.Ensemble.Members,
				ensemble.Member{ID: int64(i + 1), Host: host, QuorumPort: 2888, ElectionPort: 3888})
		}
		if change != nil {
			change(c.Ensemble)
		}
	})
}

func TestEnsembleKeys(t *testing.T) {
	for lines, change := range map[string]func(*ensemble.Config){
		"standaloneEnabled=False":                    func(e *ensemble.Config) { e.AllowsOneVoter = true },
		"electionAlg=3\nquorum.cnxn.threads.size=20": nil,
		"sslQuorum=false\nquorum.auth.enableSasl=false\nreconfigEnabled=false\nlocalSessionsEnabled=false": nil,

		"initLimit=30000\nsyncLimit=2":  func(e *ensemble.Config) { e.InitLimit, e.SyncLimit = 30000, 2 },
		"electionPortBindRetry=3":       func(e *ensemble.Config) { e.BindTries = 3 },
		"zookeeper.cnxTimeout=7":        func(e *ensemble.Config) { e.DialTimeout = 7 * time.Millisecond },
		"quorumListenOnAllIPs=True":     func(e *ensemble.Config) { e.ListenOnAllIPs = true },
		"leaderServes=no":               func(e *ensemble.Config) { e.LeaderServes = false },
		"leaderPriority=3\ndrainTime=0": func(e *ensemble.Config) { e.Priority, e.DrainTime = 3, 0 },
		"syncEnabled=false":             func(e *ensemble.Config) { e.ObserverSyncs = false },

		"zookeeper.observer.syncEnabled=false\nsyncEnabled=true": func(e *ensemble.Config) { e.ObserverSyncs = false },
	} {
		t.Run(lines, func(t *testing.T) {
			if warnings := expectMember(t, lines, change); warnings != nil {
				t.Errorf("warnings: %q", warnings)
			}
		})
	}
}

func TestEnsembleKeysThatWarn(t *testing.T) {
	for lines, want := range map[string]string{
		"leaderServes=false": "the leader still serves",
		"oraclePath=/oracle": "no quorum oracle",
	} {
		if warnings := expectMember(t, lines, nil); len(warnings) != 1 || !strings.Contains(warnings[0], want) {
			t.Errorf("%s: warnings %q, want one with %q", lines, warnings, want)
		}
	}
}

func TestServerLinesAsDeploymentsWriteThem(t *testing.T) {
	for line, want := range map[string]ensemble.Member{
		"zoo1:2888:3888;2181":                         {Host: "zoo1", ClientHost: "0.0.0.0", ClientPort: 2181},
		"0.0.0.0:2888:3888:participant;127.0.0.1:218": {Host: "0.0.0.0", ClientHost: "127.0.0.1", ClientPort: 218},
		"zk-0.zk.svc.cluster.local.:2888:3888 ":       {Host: "zk-0.zk.svc.cluster.local."},
		"stack_zoo_1:2888:3888;":                      {Host: "stack_zoo_1"},
		"[2001:db8::1]:2888:3888;[::]:2181":           {Host: "2001:db8::1", ClientHost: "::", ClientPort: 2181},
		"a:2888:3888:OBSERVER ; 2181":                 {Host: "a", Observer: true, ClientHost: "0.0.0.0", ClientPort: 2181},
	} {
		t.Run(line, func(t *testing.T) {
			want.ID, want.QuorumPort, want.ElectionPort = 1, 2888, 3888
			expectMember(t, "server.1="+line, func(e *ensemble.Config) { e.Members[0] = want })
		})
	}
}

func TestSeveralAddressesAreWrittenInApachesOrder(t *testing.T) {
	cfg, _, err := Parse(from("zoo.cfg", limits+"server.1=a:1:2\nserver.2=b:1:2\nmultiAddress.enabled=true\nserver.4=z:1:2:observer | [::1]:3:4|y:5:6;y:7"))
	if err != nil {
		t.Fatal(err)
	}
	const want = "server.4=[0:0:0:0:0:0:0:1]:3:4|y:5:6|z:1:2:observer;y:7\n"
	text := cfg.Ensemble.Membership().Text()
	if again, err := ensemble.ParseMembership(text); err != nil || !strings.Contains(text, want) || again.Text() != text {
		t.Errorf("got %q, which reads back as %q, %v; want %q in it", text, again.Text(), err, want)
	}
}

func TestEnsembleOfOne(t *testing.T) {
	settings := from("zoo.cfg", limits+"server.0=a:2888:3888\nstandaloneEnabled=false")
	for _, settings := range [][]Setting{settings, FromMap("merged", Merge(settings))} {
		cfg, _, err := Parse(settings)
		if err != nil || cfg.Ensemble == nil || !slices.Equal(cfg.Ensemble.Members.Voters(), []int64{0}) {
			t.Errorf("got %+v, %v", cfg.Ensemble, err)
		}
	}
}

func TestStandaloneServerIgnoresEnsembleKeys(t *testing.T) {
	warnings := expect(t, file("myid=7\nsslQuorum=true\ngroup.1=1\nlocalSessionsEnabled=true\nserver.1=\nserver.2="), nil)
	if diff := cmp.Diff([]string(nil), warnings); diff != "" {
		t.Error(diff)
	}
}

func TestEnsembleRefused(t *testing.T) {
	const three = threeServers
	for lines, want := range map[string]string{
		three + "server.2=":                      `zoo.cfg: server.2="": not a server line; write it like`,
		three + "server.2=b:2888":                "not a server line",
		three + "server.2=2001:db8::2:2888:3888": "IPv6 address in brackets",
		three + "server.2=b:2888:3888;2181;2281": "not a server line",
		three + "server.2=b:2888:3888 # second":  "move the comment",
		three + "server.2=b:2888:3888:leader":    `role: `,
		three + "server.2=b:0:3888":              "quorum port: ",
		three + "server.2=b:2888:70000":          "election port: ",
		three + "server.2=b:2888:3888;70000":     "client port: ",
		three + "server.2=b:2888:2888":           "ports are the same",
		three + "server.2=b:2888:3888;b:2888":    "already uses the address b:2888",
		three + "server.2=A:2889:3888":           "server.1 already uses the address a:3888",
		three + "server.02=d:2888:3888":          "server.2 already uses the id 2",
		three + "server.two=d:2888:3888":         "not a server id",
		three + "server.-1=d:2888:3888":          "not a server id",
		three + "Server.4=d:2888:3888":           "write server.4",
		three + "server4=d:2888:3888":            "write server.4",
		three + "myid=one":                       "not a server id",
		three + "peerType=follower":              `"participant" "observer"`,
		three + "electionAlg=0":                  `"3"`,
		three + "syncLimit=0":                    "out of range",
		three + "initLimit=1000000":              "from 1 to 715827",

		strings.Replace(three, "initLimit=10\n", "", 1): "initLimit is not set",
		strings.Replace(three, "syncLimit=5\n", "", 1):  "syncLimit is not set",

		limits + "standaloneEnabled=false":                             "there is no server line",
		limits + "server.1=a:2888:3888:observer;2181":                  "every server is an observer",
		limits + "server.1=a:2888:3888\nserver.2=b:2888:3888:observer": "set standaloneEnabled=false",

		three + "server.2=b:2888:3888|d:2888:3888":                                                 "set multiAddress.enabled=true",
		three + "multiAddress.enabled=true\nserver.2=b:2888:3888|0.0.0.0:2889:3889":                "is a wildcard",
		three + "multiAddress.enabled=true\nserver.2=b:2888:3888|a:2888:3889":                      "server.1 already uses the address a:2888",
		three + "multiAddress.enabled=true\nserver.2=b:2888:3888|":                                 "not a server line",
		three + "multiAddress.enabled=true\nserver.2=b:2888:3888:observer|d:2888:3888:participant": "different roles",
		three + "sslQuorum=true":                                    `sslQuorum="true": TLS needs this server's key`,
		three + "quorum.auth.serverRequireSasl=true":                "would not log in itself",
		three + "group.1=1:2":                                       "server.3 is in no group",
		three + "group.1=1:2:3:4":                                   "no server.4 line",
		three + "group.1=1:2\ngroup.2=2:3":                          "in group.1 already",
		three + "group.1=1:2:3\nweight.1=0\nweight.2=0\nweight.3=0": "no quorum",
		three + "weight.1=10":                                       "is in no group",
		three + "dynamicConfigFile=zoo.cfg.dynamic":                 "lists members too",

		three + "oraclePath=/oracle\ngroup.1=1:2:3": "ignores groups",
	} {
		t.Run(strings.TrimPrefix(lines, three), func(t *testing.T) {
			settings := from("zoo.cfg", lines)
			if _, _, err := Parse(settings); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
				t.Errorf("error %v, want one line with %q", err, want)
			}
			if _, _, err := Parse(FromMap("merged", Merge(settings))); err == nil {
				t.Error("accepted once merged")
			}
		})
	}
}
