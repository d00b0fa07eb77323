package server_test

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

var consoleRoutes = []string{
	"server", "ensemble", "bucket", "top", "sessions", "sessions/0x1", "watches", "znode?path=/", "znode/children?path=/", "znode/data?path=/",
	"znode/descendants?path=/", "watches/sessions?path=/", "point?at=0x1", "znode/history?path=/",
}

func (r adminReply) lacks(texts ...string) {
	r.t.Helper()
	for _, text := range texts {
		if bytes.Contains(r.body, []byte(text)) {
			r.t.Errorf("%q is in %.2000s", text, r.body)
		}
	}
}

func (m *machine) showsNothing(why string, headers ...string) {
	m.t.Helper()
	for _, route := range consoleRoutes {
		m.view(route, headers...).shows(why, "error")
	}
}

func TestConsoleShowsAZnodeOnlyIfAClientCouldReadIt(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	ann := adminDigest("ann", "pw")
	lists := map[string][]acl.Entry{
		"open":       {acl.Anyone(acl.Read), {Perms: acl.All, Scheme: "digest", ID: ann}},
		"anns":       {{Perms: acl.Read, Scheme: "digest", ID: ann}},
		"unreadable": {acl.Anyone(acl.All &^ acl.Read)},
		"nearby":     {{Perms: acl.Read, Scheme: "ip", ID: "127.0.0.0/8"}},
		"elsewhere":  {{Perms: acl.Read, Scheme: "ip", ID: "192.0.2.1"}},
	}
	owner := m.dial()
	owner.do(proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte("root:pw")})
	for name, list := range lists {
		owner.do(proto.Request{Op: proto.OpCreate, Path: "/" + name, ACL: list, Mode: proto.Ephemeral})
		owner.do(proto.Request{Op: proto.OpGetData, Path: "/" + name, Watch: true})
	}
	for credential, wantHidden := range map[string]int{"": 3, "ann:wrong": 3, "ann:pw": 2, "root:pw": 0} {
		client, as := m.dial(), []string(nil)
		if credential != "" {
			client.do(proto.Request{Op: proto.OpAuth, Path: "digest", Data: []byte(credential)})
			as = []string{"Authorization", "digest " + credential}
		}
		children, watches := m.view("znode/children?path=/", as...), m.view("watches", as...)
		held, subtree := m.view(fmt.Sprintf("sessions/%#x", owner.Handshake.Session), as...), m.view("znode/descendants?path=/", as...)
		for name := range lists {
			reply, err := client.Do(getData("/" + name))
			if err != nil {
				t.Fatal(err)
			}
			status := map[proto.Code]int{proto.OK: http.StatusOK, proto.NoAuth: http.StatusForbidden}[reply.Code]
			for _, route := range []string{"znode", "znode/children", "znode/descendants", "znode/data"} {
				m.view(route+"?path=/"+name, as...).want(status)
			}
			for _, list := range []adminReply{children, subtree, watches, held} {
				if bytes.Contains(list.body, []byte(name+`"`)) != (reply.Code == proto.OK) {
					t.Errorf("a client as %q gets %v for %s, and the console shows %s", credential, reply.Code, name, list.body)
				}
			}
		}
		children.shows(wantHidden, "hidden")
		subtree.shows(wantHidden, "hidden")
		watches.shows(wantHidden, "hidden")
		held.shows(wantHidden, "ephemerals", "hidden")
		held.shows(wantHidden, "watched", "hidden")
	}
	m.view("znode?path=/open").shows("ann:x", "acl", 1, "id")
	m.view("znode?path=/open", "Authorization", "digest ann:pw").shows(ann, "acl", 1, "id")
}

func TestConsoleListsNoPathThatAClientCouldNotFind(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	s := m.dial()
	s.do(proto.Request{Op: proto.OpCreate, Path: "/drop", ACL: []acl.Entry{acl.Anyone(acl.Create)}})
	s.do(create("/drop/token", ""))
	s.do(proto.Request{Op: proto.OpGetData, Path: "/drop/token", Watch: true})
	s.expect(proto.NoNode, proto.Request{Op: proto.OpExists, Path: "/awaited", Watch: true})
	s.expect(proto.NoNode, proto.Request{Op: proto.OpExists, Path: "/drop/secret", Watch: true})
	for _, query := range []string{"", "prefix=/drop/t", "prefix=/drop/x", "search=tok", "after=1/drop/u"} { // Or the count would spell a name out.
		reply := m.view("watches?" + query)
		reply.shows(2, "hidden")
		reply.lacks("token", "secret")
	}
	m.view("watches").shows("/awaited", "items", 0, "path")
	m.view("watches/sessions?path=/awaited").shows("[data]", "items", 0, "kinds")
	for _, path := range []string{"/drop/token", "/drop/secret", "/drop/unwatched"} {
		m.view("watches/sessions?path=" + path).want(http.StatusForbidden)
	}
	m.view("znode?path=/drop/token").want(http.StatusOK)
}

func TestConsolePagesGiveNoClueToAHiddenName(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(nil)).start()
	s := m.dial()
	for _, path := range []string{"/q", "/q/x", "/q/y"} {
		s.do(create(path, ""))
	}
	s.do(createFor("/q/m", "digest", adminDigest("ann", "pw")))
	for _, pair := range [][2]string{{"after=l", "after=n"}, {"upTo=l", "upTo=n"}, {"prefix=m", "prefix=n"}, {"search=m", "search=n"}} {
		m.wantSamePage("znode/children?path=/q&limit=1&", pair[0], pair[1]).shows(1, "hidden")
	}
}

// wantSamePage lets two queries' answers differ only in that each gives its own cursor back.
func (m *machine) wantSamePage(route, one, other string) adminReply {
	m.t.Helper()
	hit, miss := m.view(route+one), m.view(route+other)
	quotedValue := func(query string) []byte { return []byte(`"` + strings.Split(query, "=")[1] + `"`) }
	if !bytes.Equal(hit.body, bytes.Replace(miss.body, quotedValue(other), quotedValue(one), 1)) {
		m.t.Errorf("%s gives %s, and %s gives %s", one, hit.body, other, miss.body)
	}
	return hit
}

func TestConsoleSkipsACLsWhereTheClientPortDoes(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(settings{"skipACL": "yes"})).start()
	s := m.dial()
	s.do(createFor("/anns", "digest", adminDigest("ann", "pw")))
	s.do(proto.Request{Op: proto.OpGetData, Path: "/anns", Watch: true})
	m.view("znode?path=/anns").want(http.StatusOK)
	m.view("znode/children?path=/").shows("anns", "items", 0, "name")
	m.view("watches").shows("/anns", "items", 0, "path")
}

func TestConsoleShowsNothingToWhoeverCouldNotConnect(t *testing.T) {
	t.Parallel()
	start := func(extra settings) *machine { return newMachine(t, withAdmin(extra)).start() }
	const login = "digest ann:pw"

	digest := start(settings{"enforce.auth.enabled": "true", "enforce.auth.schemes": "digest"})
	digest.showsNothing("not-admitted")
	digest.view("znode?path=/", "Authorization", login).want(http.StatusOK)
	digest.view("znode?path=/", "Authorization", "Digest ann:pw").want(http.StatusOK)

	ca := testkit.NewCA(t, "clients")
	start(securePort(ca, nil)).showsNothing("not-admitted", "Authorization", login)
	start(securePort(ca, settings{"ssl.clientAuth": "want"})).view("znode?path=/").want(http.StatusOK)
	start(securePort(ca, settings{"ssl.clientAuth": "want", "enforce.auth.enabled": "true", "enforce.auth.schemes": "x509"})).
		showsNothing("not-admitted", "Authorization", login)

	onLoopback := start(nil)
	onLoopback.showsNothing("not-admitted", "X-Forwarded-For", "127.0.0.1")
	onLoopback.showsNothing("other-origin", "Sec-Fetch-Site", "cross-site")

	newEnsemble(t, 3, 0, withAdmin(nil))[0].machine.start().showsNothing("not-serving")
}

func saslRequired(t *testing.T) settings {
	return settings{
		"sessionRequireClientSASLAuth": "true", "authProvider.sasl": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		jaasKey: fileWith(t, `Server { org.apache.zookeeper.server.auth.DigestLoginModule required user_ann="pw"; };`),
	}
}

func TestConsoleShowsNothingWhereSASLIsRequiredButToASuperUser(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(saslRequired(t))).start()
	m.showsNothing("not-admitted", "Authorization", "digest ann:pw")
	m.view("znode?path=/", "Authorization", asSuperUser).want(http.StatusOK)
}

func TestConsoleAnswersOnlyToItsOwnNames(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(settings{"admin.console.hosts": "zk.test, other.test"})).start()
	via := &http.Transport{Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: m.AdminAddr()})} // So that no name is looked up.
	for host, status := range map[string]int{
		"localhost:1": http.StatusOK, "[::1]": http.StatusOK, "ZK.test.:8080": http.StatusOK,
		"rebound.test": http.StatusForbidden, "zk.test.rebound.test": http.StatusForbidden,
	} {
		ask(t, via, "http://"+host+"/console/api/v1/znode?path=/", nil).want(status)
	}
}

func TestConsoleTakesACertificateAsTheClientPortWould(t *testing.T) {
	t.Parallel()
	clients, peers := testkit.NewCA(t, "clients"), testkit.NewCA(t, "peers")
	both := t.TempDir() + "/both.pem"
	if err := os.WriteFile(both, append(clients.PEM(), peers.PEM()...), 0o600); err != nil {
		t.Fatal(err)
	}
	ann := clients.Issue("ann", "127.0.0.1")
	serve := func(extra settings) (errorFor func(*testkit.Cert) string) {
		all := securePort(clients, settings{
			"admin.forceHttps": "true", "admin.needClientAuth": "true",
			"ssl.quorum.keyStore.location": peers.Issue("zk", "127.0.0.1").KeyStore(), "ssl.quorum.trustStore.location": both,
		})
		maps.Copy(all, extra)
		m := newMachine(t, withAdmin(all)).start()
		dialTLS(t, m.SecureAddr(), ann, clients).do(createFor("/anns", "x509", "CN=ann"))
		return func(own *testkit.Cert) string {
			via := &http.Transport{TLSClientConfig: peers.ClientConfig(own)}
			return ask(t, via, "https://"+m.AdminAddr()+"/console/api/v1/znode?path=/anns", nil).at("error")
		}
	}
	usual, byHost, unasked := serve(nil), serve(settings{"ssl.clientHostnameVerification": "true"}), serve(settings{"ssl.clientAuth": "none"})
	for name, c := range map[string]struct{ got, want string }{
		"ann":                      {usual(ann), "<nil>"},
		"bob":                      {usual(clients.Issue("bob")), "no-auth"},
		"a peer called ann":        {usual(peers.Issue("ann")), "not-admitted"},
		"ann on her host":          {byHost(ann), "<nil>"},
		"ann on another host":      {byHost(clients.Issue("ann", "192.0.2.1")), "not-admitted"},
		"ann, if none is demanded": {unasked(ann), "no-auth"},
	} {
		if c.got != c.want {
			t.Errorf("%s gets %s, want %s", name, c.got, c.want)
		}
	}
}
