//go:build interop

package integration

import (
	"fmt"
	"log/slog"
	"maps"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/integration/internal/rig"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// keytoolStores makes what Apache's guide does: an RSA key that signs itself and
// has only a common name, in a file named .jks that keytool writes as PKCS12.
func keytoolStores(t *testing.T) (keyStore, trustStore string) {
	keyStore, trustStore = filepath.Join(t.TempDir(), "keys.jks"), filepath.Join(t.TempDir(), "trust.pem")
	for _, args := range [][]string{
		{"-genkeypair", "-keyalg", "RSA", "-keysize", "2048", "-dname", "cn=127.0.0.1"},
		{"-exportcert", "-rfc", "-file", trustStore},
	} {
		cmd := exec.Command(rig.Tool(t, "keytool"), append(args, "-keystore", keyStore, "-storepass", storePassword)...)
		if err := rig.Start(t, cmd).Wait(); err != nil {
			t.Fatal(err)
		}
	}
	return keyStore, trustStore
}

// quorumTLS returns the settings by which peers at hosts speak nothing but TLS.
func quorumTLS(t *testing.T, hosts ...string) rig.Settings {
	ca := testkit.NewCA(t, "peers")
	return rig.Settings{
		"sslQuorum":                      "true",
		"ssl.quorum.keyStore.location":   ca.Issue("peer", hosts...).KeyStore(),
		"ssl.quorum.keyStore.type":       "PEM",
		"ssl.quorum.trustStore.location": ca.TrustStore(),
		"ssl.quorum.trustStore.type":     "PEM",
	}
}

func TestMixedEnsembleUpgradesToTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	keyStore, trustStore := keytoolStores(t)
	e := rig.NewEnsemble(t, rig.Paddock, 3, rig.Settings{
		"ssl.quorum.keyStore.location": keyStore, "ssl.quorum.keyStore.password": storePassword, "ssl.quorum.trustStore.location": trustStore,
		"ssl.keyStore.location": ca.Issue("server", "127.0.0.1").KeyStore(), "ssl.trustStore.location": ca.TrustStore(),
		"serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory", "secureClientPortAddress": "127.0.0.1",
		"X509AuthenticationProvider.superUser": "CN=root",
	})
	e.Members[2].Kind = rig.Apache
	for _, m := range e.Members {
		m.Settings["secureClientPort"] = strconv.Itoa(testkit.ReservePort(t))
	}
	leader := e.Start(e.Members...)
	for _, step := range []rig.Settings{{"portUnification": "true"}, {"sslQuorum": "true"}, {"portUnification": "false"}} {
		for _, m := range e.Members {
			maps.Copy(m.Settings, step)
			leader = e.Swap(m, m.Kind)
		}
	}
	// Apache was the last to restart, so it follows; and it has the highest id, so it wins a tie.
	if leader.Kind != rig.Paddock {
		t.Fatalf("%s leads", leader)
	}
	checkX509Everywhere(t, e, ca, "/under-paddock")
	testkit.Await(t, "Apache to lead", func() error {
		leader.Kill() // A stop would hand over to the other Paddock.
		if leader = e.Start(leader); leader.Kind != rig.Apache {
			return fmt.Errorf("%s leads", leader)
		}
		return nil
	})
	checkX509Everywhere(t, e, ca, "/under-apache")
	for _, m := range e.Members[:2] {
		if strings.Contains(m.Output(), storePassword) {
			t.Errorf("the password is in the log of %s", m)
		}
	}
}

// checkX509Everywhere writes through each member, so that the leader must go by the identities that learners forward.
func checkX509Everywhere(t *testing.T, e *rig.Ensemble, ca *testkit.Cert, prefix string) {
	for _, m := range e.Members {
		as := func(name string, want proto.Code, req proto.Request) client.Reply {
			t.Helper()
			source, err := tlsconf.Open(tlsconf.Settings{
				KeyStore: tlsconf.Store{Path: ca.Issue(name).KeyStore()}, TrustStore: tlsconf.Store{Path: ca.TrustStore()}, VerifyHosts: true,
			}, slog.New(slog.DiscardHandler))
			if err != nil {
				t.Fatal(err)
			}
			conn, err := client.Dialer{TLS: source}.Dial(t.Context(), "127.0.0.1:"+m.Settings["secureClientPort"], proto.ConnectRequest{TimeoutMs: 10_000})
			if err != nil {
				t.Fatalf("%s: %v", m, err)
			}
			defer conn.Close()
			reply, err := conn.Do(req)
			if err != nil || reply.Code != want {
				t.Fatalf("%s, as %s: %v %s: got %v, %v; want %v", m, name, req.Op, req.Path, reply.Code, err, want)
			}
			return reply
		}
		const ann = "Doe, Ann"
		path := fmt.Sprint(prefix, m.ID)
		as(ann, proto.OK, proto.Request{Op: proto.OpCreate, Path: path, ACL: []acl.Entry{{Perms: acl.All, Scheme: "auth"}}})
		got := as(ann, proto.OK, proto.Request{Op: proto.OpGetACL, Path: path}).ACL
		if !slices.Equal(got, []acl.Entry{{Perms: acl.All, Scheme: "x509", ID: `CN=Doe\, Ann`}}) {
			t.Errorf("%s: got ACL %v", m, got)
		}
		for name, want := range map[string]proto.Code{ann: proto.OK, "root": proto.OK, "bob": proto.NoAuth} {
			as(name, want, proto.Request{Op: proto.OpSetData, Path: path, Version: proto.AnyVersion})
		}
	}
}
