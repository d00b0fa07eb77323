package server_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// commandNames returns those that the index page links to.
func (m *machine) commandNames() (names []string) {
	for _, link := range regexp.MustCompile(`href="/commands/(\w+)"`).FindAllSubmatch(m.ask("", nil).want(http.StatusOK).body, -1) {
		names = append(names, string(link[1]))
	}
	if len(names) != 28+6 {
		m.t.Fatalf("Apache has 28 commands and Paddock 6 more, but the index has %q", names)
	}
	return names
}

func TestCommandsDescribeTheServer(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	m := newMachine(t, withAdmin(securePort(ca, settings{"clientPort": "0", "clientPortAddress": "127.0.0.1", "tickTime": "2000"}))).start()
	s, secure := m.dial(), dialTLS(t, m.SecureAddr(), ca.Issue("ann"), ca)
	secure.do(getData("/"))
	s.do(createAs(proto.Ephemeral, "/a"))
	s.do(watchData("/a"))
	id := fmt.Sprint(s.Handshake.Session)

	if got := string(m.ask("ruok", nil).body); got != "{\n  \"command\" : \"ruok\",\n  \"error\" : null\n}\n" {
		t.Errorf("ruok gives %q", got)
	}
	m.ask("conf", nil).shows(2000, "tick_time")
	cons := m.ask("cons", nil)
	cons.shows("connections", "command")
	cons.shows(id, "connections", 0, "session_id")
	cons.shows("GETD", "connections", 0, "last_operation")
	cons.shows(secure.Handshake.Session, "secure_connections", 0, "session_id")
	m.ask("dump", nil).shows("[/a]", "session_id_to_ephemeral_paths", id)
	m.ask("wchc", nil).shows("[/a]", "session_id_to_watched_paths", id)
	m.ask("wchp", nil).shows(id, "path_to_session_ids", "/a", 0)
	m.ask("wchs", nil).shows(1, "num_total_watches")
	m.ask("mntr", nil).shows(1, "ephemerals_count")
	m.ask("srvr", nil).shows(3, "server_stats", "last_processed_zxid")
	m.ask("srvr", nil).shows(1, "server_stats", "non_mtlslocal_conn_count")
	m.ask("stmk?traceMask=7", nil).shows(7, "tracemask")
	wantMatch(t, m.word("gtmk"), `^7$`)
	m.ask("stmk?traceMask=x%22:", nil).want(http.StatusOK).shows(`setTraceMask requires long traceMask argument, got x":`, "error")
	m.ask("srst", nil)
	stats := m.ask("srvr", nil)
	stats.shows(0, "server_stats", "packets_sent")
	stats.shows(-1, "client_response", "max_buffer_size")
	if _, err := tryTLS(t, m.SecureAddr(), nil, ca); err == nil {
		t.Error("a client with no certificate was let in")
	}
	m.awaitGauge("auth_failed_count", 1, 1)
	m.ask("nope", nil).want(http.StatusOK).shows("Unknown command: nope", "error")
	m.ask("restore", nil).want(http.StatusMethodNotAllowed)
	m.ask("ruok", []byte{}).want(http.StatusMethodNotAllowed)
}

func TestCommandsDescribeAnEnsemble(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 2, 1, withAdmin(nil))
	ps[0].start()
	ps[0].ask("ruok", nil).want(http.StatusOK).shows("This ZooKeeper instance is not currently serving requests", "error")
	ps[0].expectGuard(http.StatusServiceUnavailable, "Authorization", asSuperUser)
	ps[0].ask("zabstate", nil).shows("election", "zabstate")
	ps[0].ask("monitor", nil).shows(nil, "error")
	ps[1:].start()
	leader, _ := ps.roles()
	observer := ps[2]
	s := observer.dial()
	leader.ask("orst", nil)
	s.do(create("/a", ""))

	observer.ask("leader", nil).shows(leader.config.Settings["myid"], "leader_id")
	observer.ask("zabstate", nil).shows(false, "voting")
	observer.ask("voting_view", nil).shows(nil, "current_config", "3")
	observer.ask("voting_view", nil).shows(ps[0].Addr(), "current_config", "1", "client_address")
	links := leader.ask("observers", nil)
	links.shows(3, "observers", 0, "sid")
	links.shows(1, "observers", 0, "requests")
	wantMatch(t, leader.word("srvr"), `Proposal sizes last/min/max: \d+/\d+/\d+`)
	leader.word("srst")
	wantMatch(t, leader.word("srvr"), `Proposal sizes last/min/max: -1/-1/-1`)
}

func TestCommandsCanMove(t *testing.T) {
	t.Parallel()
	for url, path := range map[string]string{"/zk/admin/": "/zk/admin/ruok", "/": "/ruok"} {
		m := newMachine(t, withAdmin(settings{"admin.commandURL": url})).start()
		ask(t, &http.Transport{}, "http://"+m.AdminAddr()+path, nil).shows("ruok", "command")
	}
}

func TestNoSecretIsShown(t *testing.T) {
	const secret = "aHVudGVyMmh1bnRlcjJodW50ZXI"
	t.Setenv("AWS_SECRET_ACCESS_KEY", secret)
	m := newMachine(t, withAdmin(settings{
		"DigestAuthenticationProvider.superDigest": "root:" + secret + "=",
		"ssl.keyStore.password":                    secret,
		"zookeeper.ssl.quorum.trustStore.password": secret,
		"SASLAuthenticationProvider.superPassword": secret,
		"ssl.keyStore.pasword":                     secret,
		"sessionPasswords":                         "secret",
		"sessionPasswords.secretFile":              fileWith(t, secret+secret),
		jaasKey:                                    fileWith(t, strings.ReplaceAll(jaasText, everyonesLogin, secret)),
		"audit.enable":                             "true",
		"superUser":                                "root@HOME",
		"some.plugin.key":                          secret,
	})).start()
	s := m.dial().expectLogin(proto.OK, "ann", secret)
	s.do(proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("ann:" + secret)})
	s.do(proto.Request{Op: proto.OpSetACL, Path: "/", ACL: []acl.Entry{{Perms: acl.All, Scheme: "digest", ID: "ann:" + secret}}, Version: -1})
	m.dial().expectLogin(proto.AuthFailed, secret, "ann") // The two fields are swapped.
	m.ask("snapshot", nil, "Authorization", "digest bob:"+secret).want(http.StatusForbidden)

	shown := map[string]string{}
	_, shown["/metrics"] = fetch(t, m.AdminAddr(), "/metrics")
	for word := range strings.FieldsSeq("conf cons dump envi mntr stat") {
		shown[word] = m.word(word)
	}
	for _, name := range m.commandNames() {
		shown[name] = string(m.ask(name, nil).body)
	}
	shown["the log"] = m.log.String()
	for name, text := range shown {
		if strings.Contains(text, secret) {
			t.Errorf("%s shows a secret: %s", name, text)
		}
	}
	wantMatch(t, shown["initial_configuration"], `preAllocSize=64\\n.*ssl.keyStore.password=\*\*\*\\n`)
	m.ask("sysp", nil).shows("***", "zookeeper.DigestAuthenticationProvider.superDigest")
	m.ask("sysp", nil).shows("root@HOME", "zookeeper.superUser")
}

func TestManualListsEveryCommand(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range newMachine(t, withAdmin(nil)).start().commandNames() {
		if !strings.Contains(string(manual), "| `"+name+"`") {
			t.Errorf("no row has %s", name)
		}
	}
}
