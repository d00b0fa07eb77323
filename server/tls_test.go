package server_test

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"software.sslmate.com/src/go-pkcs12"

	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// securePort returns the settings of a TLS port on loopback, and then extra.
func securePort(ca *testkit.Cert, extra settings) settings {
	all := settings{
		"secureClientPort": "0", "secureClientPortAddress": "127.0.0.1",
		"ssl.keyStore.location": ca.Issue("server", "127.0.0.1").KeyStore(), "ssl.trustStore.location": ca.TrustStore(),
	}
	maps.Copy(all, extra)
	return all
}

// tryTLS opens a session with a certificate, or with nil, without one.
func tryTLS(t *testing.T, addr string, own, ca *testkit.Cert) (session, error) {
	stores := tlsconf.Settings{TrustStore: tlsconf.Store{Path: ca.TrustStore()}, VerifyHosts: true}
	if own != nil {
		stores.KeyStore.Path = own.KeyStore()
	}
	source, err := tlsconf.Open(stores, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	conn, err := client.Dialer{TLS: source}.Dial(t.Context(), addr, proto.ConnectRequest{TimeoutMs: 3_600_000})
	if err == nil {
		t.Cleanup(func() { conn.Close() })
	}
	return session{conn, t}, err
}

func dialTLS(t *testing.T, addr string, own, ca *testkit.Cert) session {
	t.Helper()
	s, err := tryTLS(t, addr, own, ca)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func createFor(path, scheme, id string) proto.Request {
	return proto.Request{Op: proto.OpCreate, Path: path, ACL: []acl.Entry{{Perms: acl.All, Scheme: scheme, ID: id}}}
}

func TestTLSOnlyServer(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	m := newMachine(t, securePort(ca, nil)).start()
	if m.Addr() != "" {
		t.Errorf("it takes plain text at %s", m.Addr())
	}
	s, large := dialTLS(t, m.SecureAddr(), ca.Issue("ann"), ca), strings.Repeat("x", 1_000_000)
	s.do(create("/large", large))
	s.expectData("/large", large)

	for reason, own := range map[string]*testkit.Cert{
		"didn't provide a certificate": nil, "unknown authority": testkit.NewCA(t, "other").Issue("ann"),
	} {
		if _, err := tryTLS(t, m.SecureAddr(), own, ca); err == nil {
			t.Errorf("%s, and yet it got a session", reason)
		}
		m.awaitLog(reason)
	}
	if _, err := client.Dial(t.Context(), m.SecureAddr(), proto.ConnectRequest{TimeoutMs: 10_000}); err == nil {
		t.Error("plain text got a session")
	}
	m.awaitLog("does not speak TLS")

	// A probe closes its side right after the word, as "echo conf | openssl s_client" does.
	probe, err := tls.Dial("tcp", m.SecureAddr(), ca.ClientConfig(ca.Issue("probe")))
	if err != nil {
		t.Fatal(err)
	}
	defer probe.Close()
	_, err = io.WriteString(probe, "conf\n")
	err = errors.Join(err, probe.CloseWrite())
	answer, readErr := io.ReadAll(probe)
	_, port, _ := net.SplitHostPort(m.SecureAddr())
	if err := errors.Join(err, readErr); err != nil || !strings.HasPrefix(string(answer), "clientPort=-1\nsecureClientPort="+port+"\n") {
		t.Errorf("got %q, %v", answer, err)
	}
}

func TestSilentTLSClientsHoldNothingUp(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	for _, timeout := range []string{"20", "3600000"} {
		m := newMachine(t, securePort(ca, settings{
			"clientPort": "0", "clientPortAddress": "127.0.0.1", "client.portUnification": "true", "nio.sessionlessCnxnTimeout": timeout,
		})).start()
		sockets := []net.Conn{m.socket(), m.socket()}
		if _, err := sockets[1].Write([]byte{0x16}); err != nil {
			t.Fatal(err)
		}
		if timeout != "20" {
			m.awaitGauge("num_alive_connections", 3, 3)
			m.stop()
		}
		for _, socket := range sockets {
			expectDropped(t, socket, nil)
		}
	}
}

func TestUnifiedClientPort(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	unified := securePort(ca, settings{"secureClientPort": "", "client.portUnification": "true", "ssl.clientAuth": "want"})
	delete(unified, "secureClientPortAddress")
	m := newMachine(t, unified).start()
	dialTLS(t, m.Addr(), ca.Issue("ann"), ca).do(createFor("/ann", "auth", ""))
	m.dial().expect(proto.NoAuth, getData("/ann"))
	dialTLS(t, m.Addr(), nil, ca).expect(proto.NoAuth, getData("/ann"))
	if _, err := tryTLS(t, m.Addr(), testkit.NewCA(t, "ca").Issue("ann"), ca); err == nil {
		t.Error("another authority's certificate got a session")
	}
	m.awaitGauge("unsuccessful_handshake", 1, 1)
}

func TestACertificateCanBeRequired(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	m := newMachine(t, securePort(ca, settings{"ssl.clientAuth": "want", "enforce.auth.enabled": "true", "enforce.auth.schemes": "x509"})).start()
	dialTLS(t, m.SecureAddr(), ca.Issue("ann"), ca).do(getData("/"))
	dialTLS(t, m.SecureAddr(), nil, ca).expect(proto.AuthRequired, getData("/"))
}

func TestX509SchemeOnEveryMember(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	leader, follower, _ := startTrio(t, securePort(ca, settings{"X509AuthenticationProvider.superUser": "CN=root"}))
	for path, p := range map[string]*peer{"/leader": leader, "/follower": follower} {
		as := func(name string) session { return dialTLS(t, p.SecureAddr(), ca.Issue(name), ca) }
		ann, bob, root := as("Doe, Ann"), as("bob"), as("root")
		ann.do(createFor(path, "auth", ""))
		want := []acl.Entry{{Perms: acl.All, Scheme: "x509", ID: `CN=Doe\, Ann`}}
		if got := ann.do(proto.Request{Op: proto.OpGetACL, Path: path}).ACL; !slices.Equal(got, want) {
			t.Errorf("got ACL %v", got)
		}
		for _, req := range []proto.Request{setData(path, "x"), getData(path)} {
			ann.do(req)
			root.do(req)
			bob.expect(proto.NoAuth, req)
			p.dial().expect(proto.NoAuth, req)
		}
		ann.do(createFor(path+"/bob", "x509", "CN=bob"))
		bob.do(setData(path+"/bob", "x"))
		ann.expect(proto.InvalidACL, createFor(path+"/bad", "x509", "bob"))
		ann.do(proto.Request{Op: proto.OpAuth, Path: "x509"})
		p.dial().expect(proto.AuthFailed, proto.Request{Op: proto.OpAuth, Path: "x509", Data: []byte("CN=root")})
	}
}

// mountSecret shows a store as dir/store in the way that Kubernetes does: through a link to a directory, which it swaps.
func mountSecret(t *testing.T, dir string, store []byte) {
	t.Helper()
	version, err := os.MkdirTemp(dir, "..version")
	err = errors.Join(err,
		os.WriteFile(filepath.Join(version, "store"), store, 0o600),
		os.Symlink(version, filepath.Join(dir, "..next")),
		os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	if linkErr := os.Symlink("..data/store", filepath.Join(dir, "store")); !errors.Is(linkErr, os.ErrExist) {
		err = errors.Join(err, linkErr)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestRenewedCertificatesAreUsedWithoutARestart(t *testing.T) {
	t.Parallel()
	const password = "hunter2"
	ca, dir := testkit.NewCA(t, "ca"), t.TempDir()
	renew := func(name, password string) {
		cert := ca.Issue(name, "127.0.0.1")
		store, err := pkcs12.Modern2023.Encode(cert.Key, cert.Certificate, nil, password)
		if err != nil {
			t.Fatal(err)
		}
		mountSecret(t, dir, store)
	}
	renew("first", password)
	shared := securePort(ca, settings{"sslQuorum": "true"})
	for _, family := range []string{"ssl.", "ssl.quorum."} {
		shared[family+"keyStore.location"], shared[family+"keyStore.password"] = filepath.Join(dir, "store"), password
		shared[family+"trustStore.location"] = ca.TrustStore()
	}
	leader, a, b := startTrio(t, shared)
	own := ca.Issue("client", "127.0.0.1")
	s := dialTLS(t, a.SecureAddr(), own, ca)
	expectShown := func(want string) {
		t.Helper()
		for _, addr := range append(leader.peerPorts(), leader.SecureAddr()) {
			if got := presented(t, addr, ca.ClientConfig(own)); got != want {
				t.Errorf("%s shows %q, want %q", addr, got, want)
			}
		}
		s.do(createAs(proto.EphemeralSequential, "/alive"))
	}
	expectShown("first")

	renew("second", password)
	expectShown("second")
	b.stop()
	peers{b}.start()

	mountSecret(t, dir, []byte("not a store"))
	expectShown("second")
	renew("third", "another")
	expectShown("second")
	leader.awaitLog("cannot reload")
	b.stop()
	err := b.tryStart(t.Context())
	if err == nil || !strings.Contains(err.Error(), "keyStore.location") || !strings.Contains(err.Error(), "password is wrong") {
		t.Fatalf("a start with a wrong password: got %v", err)
	}
	for _, text := range []string{err.Error(), leader.log.String(), a.log.String(), b.log.String(), a.word("conf"), a.word("envi")} {
		if strings.Contains(text, password) {
			t.Errorf("the password is in:\n%s", text)
		}
	}
}
