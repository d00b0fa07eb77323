//go:build interop

package integration

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/security/sasl"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

const (
	jaasKey          = "java.security.auth.login.config"
	krb5Key          = "java.security.krb5.conf"
	servicePrincipal = "zookeeper/127.0.0.1"
	peerPrincipal    = "zkquorum/127.0.0.1"
)

// mechanism is one way to log in. Its JAAS file has sections for servers and
// peers, and for the clients Alice, Bob and Root, who is a superuser.
type mechanism struct {
	jaas     string
	settings rig.Settings

	javaSections, javaPrints string
	kazooOptions             string
	kazooEnv                 []string
}

func newMechanism(t *testing.T, jaas string, extra rig.Settings) mechanism {
	t.Helper()
	m := mechanism{jaas: jaas, settings: rig.Settings{
		jaasKey:                          filepath.Join(t.TempDir(), "jaas.conf"),
		"authProvider.1":                 "org.apache.zookeeper.server.auth.SASLAuthenticationProvider",
		"quorum.auth.enableSasl":         "true",
		"quorum.auth.learnerRequireSasl": "true",
		"quorum.auth.serverRequireSasl":  "true",
		"maxSessionTimeout":              "600000",
	}}
	maps.Copy(m.settings, extra)
	if err := os.WriteFile(m.settings[jaasKey], []byte(jaas), 0o600); err != nil {
		t.Fatal(err)
	}
	return m
}

func byDigest(t *testing.T) mechanism {
	t.Helper()
	var file strings.Builder
	for name, options := range map[string]string{
		"Server":        `user_alice="a \"quoted\" one" user_bob="grüße" user_root="пароль"`,
		"Alice":         `username="alice" password="a \"quoted\" one"`,
		"Bob":           `username="bob" password="grüße"`,
		"Root":          `username="root" password="пароль"`,
		"Wrong":         `username="alice" password="a guess"`,
		"QuorumServer":  `user_peer="the peers' password"`,
		"QuorumLearner": `username="peer" password="the peers' password"`,
	} {
		fmt.Fprintf(&file, "%s { org.apache.zookeeper.server.auth.DigestLoginModule required %s; };\n", name, options)
	}
	// In FIPS mode, which is its default, Apache 3.9.4 never logs in to a peer by DIGEST-MD5.
	m := newMechanism(t, file.String(), rig.Settings{"superUser": "root", "fips-mode": "false"})
	m.javaSections = "Alice,Bob,Root,Wrong"
	m.javaPrints = "Alice: 'sasl,'alice ip:127.0.0.1 sasl:alice\nBob: 'sasl,'bob ip:127.0.0.1 sasl:bob\n" +
		"Root: 'sasl,'root ip:127.0.0.1 sasl:root super:\nWrong: refused\n"
	m.kazooOptions = `{"mechanism": "DIGEST-MD5", "username": "alice", "password": "a \"quoted\" one"}`
	return m
}

func byKerberos(t *testing.T) (mechanism, *rig.KDC) {
	t.Helper()
	sections := map[string]string{
		"Server": servicePrincipal, "QuorumServer": peerPrincipal, "QuorumLearner": peerPrincipal,
		"Alice": "alice", "Bob": "hbase/node7.example", "Root": "root/admin",
	}
	kdc := rig.StartKDC(t, servicePrincipal, peerPrincipal, "alice", "hbase/node7.example", "root/admin")
	var file strings.Builder
	for name, principal := range sections {
		file.WriteString(kdc.Section(name, principal))
	}
	m := newMechanism(t, file.String(), rig.Settings{
		krb5Key:                                 kdc.ConfigFile,
		"quorum.auth.kerberos.servicePrincipal": "zkquorum/_HOST",
		"kerberos.removeHostFromPrincipal":      "true",
		"kerberos.removeRealmFromPrincipal":     "true",
		"security.auth_to_local":                "RULE:[2:$1-$2](root-admin)s/(.*)-(.*)/$2_$1/ DEFAULT",
		"superUser.1":                           "admin_root",
	})
	m.javaSections = "Alice,Bob,Root"
	m.javaPrints = "Alice: 'sasl,'alice ip:127.0.0.1 sasl:alice\nBob: 'sasl,'hbase ip:127.0.0.1 sasl:hbase\n" +
		"Root: 'sasl,'admin_root ip:127.0.0.1 sasl:admin_root super:\n"
	// Unlike Java, MIT's library has the server prove itself with an AP-REP.
	m.kazooOptions = `{"mechanism": "GSSAPI", "service": "zookeeper"}`
	m.kazooEnv = []string{"KRB5_CONFIG=" + kdc.ConfigFile, "KRB5_CLIENT_KTNAME=" + kdc.Keytab("alice"), "KRB5CCNAME=MEMORY:"}
	return m, kdc
}

func (m mechanism) initiator(t *testing.T, section string, service sasl.Service) sasl.Initiator {
	t.Helper()
	file, err := sasl.ParseJAAS(m.jaas)
	if err != nil {
		t.Fatal(err)
	}
	initiator, err := sasl.NewInitiator(file[section], service, sasl.Realms{File: m.settings[krb5Key]})
	if err != nil {
		t.Fatal(err)
	}
	return initiator
}

func (m mechanism) logIn(t *testing.T, server *rig.Server, section string) *client.Conn {
	t.Helper()
	conn := server.Dial()
	if code, err := conn.LogIn(m.initiator(t, section, sasl.Clients).Begin(servicePrincipal)); code != proto.OK || err != nil {
		t.Fatalf("log in as %s: %v, %v", section, code, err)
	}
	return conn
}

// startPair returns two voters, so that nothing commits unless each accepts the other.
func startPair(t *testing.T, settings rig.Settings, leaderKind, followerKind rig.Kind) (leader, follower *rig.Member) {
	t.Helper()
	e := rig.NewEnsemble(t, followerKind, 2, settings)
	follower, leader = e.Members[0], e.Members[1]
	leader.Kind = leaderKind
	if got := e.Start(e.Members...); got != leader {
		t.Fatalf("%s leads, though the higher id wins a first election", got)
	}
	return leader, follower
}

// expectForwardedIdentities has the leader judge the writes of a follower's clients.
func (m mechanism) expectForwardedIdentities(t *testing.T, follower *rig.Member) {
	t.Helper()
	overwrite := proto.Request{Op: proto.OpSetData, Path: "/hers", Version: proto.AnyVersion}
	for _, step := range []struct {
		section string
		req     proto.Request
		want    proto.Code
	}{
		{"Alice", proto.Request{Op: proto.OpCreate, Path: "/hers", ACL: []acl.Entry{{Perms: acl.All, Scheme: "auth"}}}, proto.OK},
		{"Alice", overwrite, proto.OK},
		{"Bob", overwrite, proto.NoAuth},
		{"Root", overwrite, proto.OK},
	} {
		if reply, err := m.logIn(t, follower.Server, step.section).Do(step.req); err != nil || reply.Code != step.want {
			t.Fatalf("%v as %s: got %v (%v), want %v", step.req.Op, step.section, reply.Code, err, step.want)
		}
	}
}

func expectPrinted(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	var printed strings.Builder
	cmd.Stdout = &printed
	if err := rig.Start(t, cmd).Wait(); err != nil || printed.String() != want {
		t.Fatalf("%s printed (%v):\n%s\nwant:\n%s", cmd.Args[0], err, &printed, want)
	}
}

func (m mechanism) expectKazooLogsIn(t *testing.T, paddock *rig.Member) {
	t.Helper()
	kazoo := exec.Command("/usr/bin/python3", filepath.Join("testdata", "clients", "kazoo_login.py"), paddock.Addr, m.kazooOptions)
	kazoo.Env = append(os.Environ(), m.kazooEnv...)
	expectPrinted(t, kazoo, "sasl:alice\n")
}

func (m mechanism) expectShellLogsIn(t *testing.T, server *rig.Member) {
	t.Helper()
	expectPrinted(t, exec.Command(rig.PaddockBinary(t), "shell", "--timeout=90s", "-s", server.Addr, "--sasl", "Alice",
		"-D"+jaasKey+"="+m.settings[jaasKey], "-D"+krb5Key+"="+m.settings[krb5Key], "getAcl", "/hers",
	), "'sasl,'alice\n: cdrwa\n")
}

// expectJavaLogsIn wants both kinds to give Apache's client the same names.
func (m mechanism) expectJavaLogsIn(t *testing.T, paddock, apache *rig.Member) {
	t.Helper()
	expectPrinted(t, exec.Command(rig.Tool(t, "java"), "-cp", rig.Classpath(t, "zookeeper", "slf4j-simple"),
		"-D"+jaasKey+"="+m.settings[jaasKey], "-D"+krb5Key+"="+m.settings[krb5Key],
		filepath.Join("testdata", "clients", "SaslLogins.java"), paddock.Addr+","+apache.Addr, m.javaSections,
	), m.javaPrints+m.javaPrints)
}

// expectClientsLogIn has the leader judge each client, and tries a real one against the Paddock of the two.
func (m mechanism) expectClientsLogIn(t *testing.T, leader, follower *rig.Member) {
	t.Helper()
	m.expectForwardedIdentities(t, follower)
	m.expectShellLogsIn(t, follower)
	if leader.Kind == rig.Paddock {
		m.expectJavaLogsIn(t, leader, follower)
	} else {
		m.expectKazooLogsIn(t, follower)
	}
}

// TestSecuredMixedEnsembleGrowsToFiveAndBackUnderLoad does as much for DIGEST-MD5.
func TestKerberosInAMixedEnsemble(t *testing.T) {
	for leads, follows := range map[rig.Kind]rig.Kind{rig.Apache: rig.Paddock, rig.Paddock: rig.Apache} {
		t.Run(string(leads)+" leads", func(t *testing.T) {
			t.Parallel()
			m, _ := byKerberos(t)
			leader, follower := startPair(t, m.settings, leads, follows)
			m.expectClientsLogIn(t, leader, follower)
		})
	}
}
