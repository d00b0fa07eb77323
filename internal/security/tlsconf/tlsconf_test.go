package tlsconf

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// zone is a DNS in which these names lead to loopback, and loopback leads to reverse.
type zone struct {
	forward, reverse string
	reversed         bool
}

func (z *zone) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	if strings.TrimSuffix(host, ".") == z.forward {
		return []netip.Addr{netip.MustParseAddr("::ffff:127.0.0.1")}, nil
	}
	return []netip.Addr{netip.MustParseAddr("127.0.0.9")}, nil
}

func (z *zone) LookupAddr(context.Context, string) ([]string, error) {
	z.reversed = true
	return []string{z.reverse + "."}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

func mutual(own, ca *testkit.Cert) Settings {
	return Settings{
		Prefix: "ssl.", KeyStore: Store{Path: own.KeyStore()}, TrustStore: Store{Path: ca.TrustStore()},
		Reload: true, ClientAuth: tls.RequireAndVerifyClientCert, VerifyHosts: true,
	}
}

func open(settings Settings, dns *zone) *Source {
	s := must(Open(settings, slog.New(slog.DiscardHandler)))
	s.resolver = dns
	return s
}

// meet makes a handshake over loopback, as if host had been dialled, and returns the server's common name.
func meet(client, server *Source, host string, expected ...string) (string, error) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	accepted := make(chan error)
	go func() {
		socket := must(listener.Accept())
		defer socket.Close()
		_, err := server.Server(context.Background(), socket, expected...)
		accepted <- err
	}()
	conn, err := client.Client(context.Background(), must(net.Dial("tcp", listener.Addr().String())), net.JoinHostPort(host, "1"))
	serverErr := <-accepted
	if err != nil {
		return "", errors.Join(err, serverErr)
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName, serverErr
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want %q", err, want)
	}
}

func TestBothEndsMustBeTrusted(t *testing.T) {
	ca, other := testkit.NewCA(t, "ca"), testkit.NewCA(t, "other")
	good, foreign := open(mutual(ca.Issue("zk"), ca), nil), mutual(other.Issue("zk"), ca)
	foreign.VerifyHosts = false
	expired := ca.Sign(&x509.Certificate{DNSNames: []string{"zk"}, NotAfter: time.Now().Add(-time.Hour)})
	keyless, trustless := mutual(ca, ca), mutual(ca.Issue("zk"), ca)
	keyless.KeyStore, trustless.TrustStore = Store{}, Store{}
	for name, c := range map[string]struct {
		client, server *Source
		want           string
	}{
		"trusted":                      {good, good, ""},
		"foreign server":               {good, open(foreign, nil), "ssl.trustStore.location holds its CA"},
		"foreign server, no host test": {open(foreign, nil), open(foreign, nil), "ssl.trustStore.location holds its CA"},
		"foreign client":               {open(foreign, nil), good, "unknown authority"},
		"expired server":               {good, open(mutual(expired, ca), nil), "expired"},
		"expired client":               {open(mutual(expired, ca), nil), good, "expired"},
		"client without a key":         {open(keyless, nil), good, "didn't provide a certificate"},
		"server without a trust store": {good, open(trustless, nil), "unknown authority"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := meet(c.client, c.server, "zk")
			wantError(t, err, c.want)
		})
	}
}

// The cases about reverse DNS are CVE-2026-24281.
func TestHostChecks(t *testing.T) {
	ca := testkit.NewCA(t, "ca")
	for name, c := range map[string]struct {
		cert           *testkit.Cert
		host           string // Dialled, and expected to call.
		dns            zone
		asked          bool
		server, caller bool // Whether the certificate passes as either.
	}{
		"address":               {cert: ca.Issue("x", "127.0.0.1"), host: "zk1", server: true, caller: true},
		"name":                  {cert: ca.Issue("x", "zk1"), host: "zk1", dns: zone{forward: "zk1"}, server: true, caller: true},
		"name of another host":  {cert: ca.Issue("x", "zk1"), host: "zk1", server: true},
		"common name":           {cert: ca.Issue("zk1"), host: "zk1", dns: zone{forward: "zk1"}, server: true, caller: true},
		"common name address":   {cert: ca.Issue("127.0.0.1"), host: "127.0.0.1", server: true, caller: true},
		"common name outranked": {cert: ca.Issue("zk1", "zk2"), host: "zk1", dns: zone{forward: "zk1"}},
		"wildcard":              {cert: ca.Issue("x", "*.zk.test"), host: "a.zk.test", dns: zone{forward: "a.zk.test"}, server: true, caller: true},
		"name not dialled":      {cert: ca.Issue("x", "zk1"), host: "127.0.0.1", dns: zone{forward: "zk1", reverse: "zk1"}, caller: true},
		"reverse, not asked":    {cert: ca.Issue("x", "*.zk.test"), host: "zk1", dns: zone{forward: "a.zk.test", reverse: "a.zk.test"}},
		"reverse, asked": {
			cert: ca.Issue("x", "*.zk.test"), host: "zk1", dns: zone{forward: "a.zk.test", reverse: "a.zk.test"},
			asked: true, server: true, caller: true,
		},
		"reverse, unconfirmed": {cert: ca.Issue("x", "*.zk.test"), host: "zk1", dns: zone{reverse: "a.zk.test"}, asked: true},
	} {
		t.Run(name, func(t *testing.T) {
			checking, lax := mutual(ca.Issue("checker"), ca), mutual(c.cert, ca)
			checking.VerifyCallerHosts, checking.ReverseDNS = true, c.asked
			lax.VerifyCallerHosts, lax.VerifyHosts = true, false
			checker, checked := open(checking, &c.dns), open(lax, nil)
			_, err := meet(checker, checked, c.host)
			wantError(t, err, map[bool]string{false: "not for " + c.host}[c.server])
			_, err = meet(checked, checker, "any", c.host)
			wantError(t, err, map[bool]string{false: "leads to its address"}[c.caller])
			if c.dns.reversed != c.asked {
				t.Errorf("made a reverse lookup: %t", c.dns.reversed)
			}
		})
	}
}

func TestReload(t *testing.T) {
	ca, next := testkit.NewCA(t, "ca"), testkit.NewCA(t, "next")
	settings := mutual(ca.Issue("first", "zk"), ca)
	var logged bytes.Buffer
	server := must(Open(settings, slog.New(slog.NewTextHandler(&logged, nil))))
	settings.Reload = false
	frozen := open(settings, nil)
	client, newcomer := open(mutual(ca.Issue("c"), ca), nil), open(mutual(next.Issue("c"), ca), nil)
	serves := func(client, server *Source, want string) {
		t.Helper()
		if got, err := meet(client, server, "zk"); got != want || err != nil {
			t.Fatalf("got certificate %q, %v; want %q", got, err, want)
		}
	}

	second, third := ca.Issue("second", "zk"), ca.Issue("third", "zk")
	write(t, settings.KeyStore.Path, append(second.KeyPEM(), second.PEM()...))
	serves(client, server, "second")
	serves(client, frozen, "first")

	write(t, settings.KeyStore.Path, append(second.KeyPEM(), third.PEM()...))
	serves(client, server, "second")
	if err := os.Remove(settings.KeyStore.Path); err != nil {
		t.Fatal(err)
	}
	serves(client, server, "second")

	_, err := meet(newcomer, server, "zk")
	wantError(t, err, "unknown authority")
	write(t, settings.TrustStore.Path, next.PEM())
	serves(newcomer, server, "second")
	_, err = meet(client, server, "zk")
	wantError(t, err, "unknown authority")

	write(t, settings.KeyStore.Path, append(third.KeyPEM(), third.PEM()...))
	serves(newcomer, server, "third")
	if got := strings.Count(logged.String(), "cannot reload"); got != 2 {
		t.Errorf("two faults were logged %d times:\n%s", got, &logged)
	}
}

func TestKubernetesSecretIsAKeyStore(t *testing.T) {
	ca := testkit.NewCA(t, "ca")
	settings := mutual(ca.Issue("unused"), ca)
	settings.KeyStore.Path = t.TempDir()
	_, err := Open(settings, slog.New(slog.DiscardHandler))
	wantError(t, err, "tls.key")

	renew := func(name string) {
		cert := ca.Issue(name, "zk")
		write(t, filepath.Join(settings.KeyStore.Path, "tls.key"), bytes.TrimSpace(cert.KeyPEM()))
		write(t, filepath.Join(settings.KeyStore.Path, "tls.crt"), cert.PEM())
	}
	renew("first")
	client, server := open(mutual(ca.Issue("c"), ca), nil), open(settings, nil)
	for _, want := range []string{"first", "second"} {
		if got, err := meet(client, server, "zk"); got != want || err != nil {
			t.Fatalf("got certificate %q, %v; want %q", got, err, want)
		}
		renew("second")
	}
}

func TestPasswordFileAsEditorsSaveIt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "password")
	for _, saved := range []string{" p w", " p w\n", "\ufeff p w\r\n", "\xff\xfe \x00p\x00 \x00w\x00\r\x00\n\x00"} {
		write(t, path, []byte(saved))
		if _, got, err := (Store{Path: path, Password: "loses", PasswordFile: path}).read(); got != " p w" || err != nil {
			t.Errorf("%q gave %q, %v", saved, got, err)
		}
	}
}

func TestOpenNamesTheSetting(t *testing.T) {
	huge := filepath.Join(t.TempDir(), "huge")
	write(t, huge, make([]byte, maxFileBytes+1))
	_, err := Open(Settings{Prefix: "ssl.quorum.", KeyStore: Store{Path: huge + "x"}, TrustStore: Store{Path: huge}}, nil)
	wantError(t, err, "ssl.quorum.keyStore.location: open "+huge+"x")
	wantError(t, err, "ssl.quorum.trustStore.location: "+huge+" is larger than 4 MiB")
}

func TestSniffLeavesTheByteUnread(t *testing.T) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	for sent, want := range map[string]bool{"\x16\x03\x01": true, "ruok": false, "": false} {
		client := must(net.Dial("tcp", listener.Addr().String()))
		must(io.WriteString(client, sent))
		client.Close()
		socket := must(listener.Accept())
		got, err := Sniff(socket)
		if rest := must(io.ReadAll(socket)); got != want || errors.Is(err, io.EOF) != (sent == "") || string(rest) != sent {
			t.Errorf("%q: got %t, %v, and then read %q", sent, got, err, rest)
		}
		socket.Close()
	}
}
