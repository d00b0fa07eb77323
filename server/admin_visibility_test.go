package server_test

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var (
	superusersCommands = []string{"close_session", "drain", "rebalance", "restore", "snapshot", "transfer_leader", "undrain"}
	guardedCommands    = append([]string{"connections", "dump", "top", "watches", "watches_by_path"}, superusersCommands...)
)

// holdVault gives a session ephemerals and watches, in the open and below a /vault that only ann may read.
func holdVault(s session) {
	s.do(proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("ann:pw")})
	s.do(proto.Request{Op: proto.OpCreate, Path: "/vault", ACL: []acl.Entry{{Perms: acl.All, Scheme: "digest", ID: adminDigest("ann", "pw")}}})
	for _, path := range []string{"/vault/lock", "/public"} {
		s.do(createAs(proto.Ephemeral, path))
		s.do(watchData(path))
	}
	for _, path := range []string{"/vault/awaited", "/awaited"} {
		s.expect(proto.NoNode, proto.Request{Op: proto.OpExists, Path: path, Watch: true})
	}
}

func TestCommandsAndWordsShowOnlyPathsThatTheCallerCouldFind(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	holdVault(m.dial())
	for name, hidden := range map[string]int{"dump": 1, "wchc": 2, "wchp": 2} {
		for _, header := range []string{"", "ip", "digest ann:wrong"} {
			reply := m.ask(name, nil, "Authorization", header).want(http.StatusOK)
			reply.lacks("vault")
			reply.shows(hidden, "hidden")
			wantMatch(t, string(reply.body), `"/public"`)
		}
		for _, header := range []string{"digest ann:pw", asSuperUser} {
			reply := m.ask(name, nil, "Authorization", header)
			reply.lacks("hidden")
			wantMatch(t, string(reply.body), `"/vault/lock"`)
		}
		answer := m.word(name)
		if wantMatch(t, answer, fmt.Sprintf(`(?s)/public\n.*Hidden paths: %d\.`, hidden)); strings.Contains(answer, "vault") {
			t.Errorf("the word %s shows a protected path: %s", name, answer)
		}
	}
	wantMatch(t, m.word("wchc"), "\t/awaited\n")
}

// CVE-2024-51504.
func TestNoHeaderStandsInForAnAdminClientsAddress(t *testing.T) {
	t.Parallel()
	const trusted = "192.0.2.7"
	m := newMachine(t, withAdmin(nil)).start()
	s := m.dial()
	for name, address := range map[string]string{"/near": "127.0.0.1", "/far": trusted} {
		s.do(proto.Request{Op: proto.OpCreate, Path: name, Mode: proto.Ephemeral, ACL: []acl.Entry{{Perms: acl.Read, Scheme: "ip", ID: address}}})
	}
	m.ask("dump", nil, "Authorization", "ip "+trusted).shows("[/near]", "session_id_to_ephemeral_paths", fmt.Sprint(s.Handshake.Session))
	for _, header := range []string{"X-Forwarded-For", "X-Real-IP", "Forwarded"} {
		m.ask("dump", nil, header, trusted).want(http.StatusForbidden) // Behind a proxy, it is not known to be on loopback.
	}
}

// It asks every command, so a new one cannot show a session or a path unguarded.
func TestWhatIsOpenToAnyoneShowsNoPathAndNoSession(t *testing.T) {
	t.Parallel()
	for why, c := range map[string]struct {
		extra   settings
		headers []string
	}{
		"admin.console.hosts":  {nil, []string{"Host", "rebound.test"}},
		"another origin":       {nil, []string{"Sec-Fetch-Site", "cross-site"}},
		"authenticate by sasl": {saslRequired(t), nil},
	} {
		m := newMachine(t, withAdmin(c.extra)).start()
		s := m.dial()
		if c.extra != nil {
			s.expectLogin(proto.OK, "ann", "pw")
			for _, word := range []string{"cons", "dump", "wchc", "wchp"} {
				wantMatch(t, m.word(word), "^"+word+" is not executed because this server requires a login")
			}
			m.ask("cons", nil, "Authorization", asSuperUser).shows(s.Handshake.Session, "connections", 0, "session_id")
		}
		holdVault(s)
		secrets := []string{"vault", "public", fmt.Sprint(s.Handshake.Session), fmt.Sprintf("%x", s.Handshake.Session)}
		for _, name := range m.commandNames() {
			reply := m.ask(name, nil, c.headers...)
			if reply.lacks(secrets...); !slices.Contains(guardedCommands, name) {
				reply.want(http.StatusOK)
			} else if !slices.Contains(superusersCommands, name) {
				wantMatch(t, reply.want(http.StatusForbidden).at("error"), why)
			}
		}
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			ask(t, &http.Transport{}, "http://"+m.AdminAddr()+path, nil, c.headers...).want(http.StatusOK).lacks(secrets...)
		}
		for word := range strings.FieldsSeq("conf dirs envi hash isro mntr ruok srvr stat wchs") {
			adminReply{t: t, body: []byte(m.word(word))}.lacks(secrets...)
		}
	}
}

func TestQuotaMetricsNameOnlyWhatAnyoneCouldList(t *testing.T) {
	t.Parallel()
	for name, extra := range map[string]settings{"a closed root": {}, "a required login": saslRequired(t)} {
		t.Run(name, func(t *testing.T) {
			extra["enforceQuota"] = "true"
			m := newMachine(t, withAdmin(extra)).start()
			s := m.dial()
			if extra[jaasKey] != "" {
				s.expectLogin(proto.OK, "ann", "pw")
			} else {
				s.guardRoot(acl.Anyone(acl.Create))
			}
			s.do(create("/vault", ""))
			label := fmt.Sprintf("czxid-%#x", s.do(create("/zookeeper/quota/vault", "")).Zxid)
			s.do(create("/zookeeper/quota/vault/zookeeper_limits", "count=-1,bytes=-1=;countHardLimit=1"))
			s.do(create("/zookeeper/quota/vault/zookeeper_stats", "count=0,bytes=0"))
			s.expect(proto.QuotaExceeded, create("/vault/more", ""))

			ask(t, &http.Transport{}, "http://"+m.AdminAddr()+"/metrics", nil).want(http.StatusOK).lacks("vault")
			reply := m.ask("monitor", nil)
			reply.lacks("vault")
			reply.shows(1, label+"_quota_count_limit_per_namespace")
			reply.shows(1, label+"_quota_exceeded_error_per_namespace")
		})
	}
}

func TestProfilesAreKeptFromOtherSites(t *testing.T) {
	t.Parallel()
	port := strconv.Itoa(testkit.ReservePort(t))
	newMachine(t, settings{"pprof.enabled": "true", "pprof.httpPort": port}).start()
	url := "http://127.0.0.1:" + port + "/debug/pprof/"
	ask(t, &http.Transport{}, url, nil).want(http.StatusOK)
	ask(t, &http.Transport{}, url, nil, "Host", "rebound.test").want(http.StatusForbidden)
	ask(t, &http.Transport{}, url, nil, "Sec-Fetch-Site", "cross-site").want(http.StatusForbidden)
}

func TestHTTPPortsListenWhereClientsCome(t *testing.T) {
	t.Parallel()
	extra := settings{"admin.serverPort": "0"}
	prometheus := withPrometheus(t, extra)
	delete(extra, "metricsProvider.httpHost")
	p := newEnsemble(t, 1, 0, extra).start()[0] // Its server line names 127.0.0.1.
	wantMatch(t, p.AdminAddr(), `^127\.0\.0\.1:`)
	wantMatch(t, p.log.String(), `"listening for metrics" address=`+prometheus)
}
