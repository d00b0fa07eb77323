package server_test

import (
	"crypto/sha1"
	"encoding/base64"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

func adminDigest(user, password string) string {
	hash := sha1.Sum([]byte(user + ":" + password))
	return user + ":" + base64.StdEncoding.EncodeToString(hash[:])
}

// expectGuard checks the status of both guarded commands. A restore that is let in finds no snapshot.
func (m *machine) expectGuard(status int, headers ...string) {
	m.t.Helper()
	m.ask("snapshot?streaming=false", nil, headers...).want(status)
	if status == http.StatusOK {
		status = http.StatusBadRequest
	}
	m.ask("restore", []byte{}, headers...).want(status)
}

func TestSnapshotAndRestoreNeedASuperUser(t *testing.T) {
	t.Parallel()
	for name, extra := range map[string]settings{"defaults": nil, "skipACL": {"skipACL": "yes"}, "SASL": saslRequired(t)} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t, withAdmin(extra)).start()
			if extra == nil { // While the root is open, anyone can do this.
				m.dial().guardRoot(acl.Entry{Perms: acl.All, Scheme: "digest", ID: adminDigest("ann", "a b")},
					acl.Entry{Perms: acl.All, Scheme: "ip", ID: "127.0.0.1"})
			}
			m.expectGuard(http.StatusUnauthorized)
			for _, header := range []string{"ip", "digest ann:a b", "digest root:wrong", "digest", "world anyone", "super", "x509", "sasl root"} {
				m.expectGuard(http.StatusForbidden, "Authorization", header)
			}
			wantMatch(t, m.ask("snapshot", nil, "Authorization", "ip").at("error"), superDigestKey)
			m.expectGuard(http.StatusForbidden, "Authorization", asSuperUser, "Host", "rebound.test")
			m.expectGuard(http.StatusOK, "Authorization", asSuperUser)
		})
	}
	nobodyIsSuper := newMachine(t, settings{"admin.serverPort": "0"}).start()
	for _, header := range []string{"ip", "digest", "digest :", asSuperUser} {
		nobodyIsSuper.expectGuard(http.StatusForbidden, "Authorization", header)
	}
}

func TestSuperUserTakesASnapshotOfAMemberWithNoClientPort(t *testing.T) {
	t.Parallel()
	all := newEnsemble(t, 1, 1, withAdmin(nil))
	line, _, _ := strings.Cut(all[1].config.Settings["server.2"], ";")
	all.set("server.2", line).start()
	all[1].download()
	all[1].ask("dump", nil).want(http.StatusForbidden)
}

func TestSnapshotAndRestoreAreLimited(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(settings{"admin.rateLimiterIntervalInMS": "300000"})).start()
	m.ask("snapshot", nil).want(http.StatusUnauthorized) // Neither this nor a bad upload takes a turn.
	snapshot := m.download()
	m.upload(snapshot[:len(snapshot)/2]).want(http.StatusBadRequest)
	m.upload(snapshot).want(http.StatusOK)
	m.upload(snapshot).want(http.StatusTooManyRequests)
	wantMatch(t, m.ask("snapshot", nil, "Authorization", asSuperUser).want(http.StatusTooManyRequests).header.Get("Retry-After"), `^\d{3}$`)
	for _, name := range []string{"snapshot_rate_limited_count", "restore_rate_limited_count", "restore_error_count", "cnt_restore_time"} {
		m.ask("monitor", nil).shows(1, name)
	}

	off := newMachine(t, withAdmin(settings{"admin.snapshot.enabled": "false", "admin.restore.enabled": "false"})).start()
	off.expectGuard(http.StatusServiceUnavailable, "Authorization", asSuperUser)
}

func TestStalledUploadGivesUpItsTurn(t *testing.T) {
	t.Parallel()
	m := newMachine(t, withAdmin(settings{"admin.idleTimeout": "500"})).start()
	socket := m.adminSocket()
	if _, err := io.WriteString(socket, "POST /commands/restore HTTP/1.1\r\nHost: localhost\r\nAuthorization: "+asSuperUser+"\r\nContent-Length: 99\r\n\r\nZK"); err != nil {
		t.Fatal(err)
	}
	answer, _ := io.ReadAll(socket)
	wantMatch(t, string(answer), `(?s)^HTTP/1.1 400.*timeout`)
	m.upload(m.download()).want(http.StatusOK)
}

// Only a few scrapes run at once, so one that never ended would shut Prometheus out.
func TestScraperThatNeverReadsIsDropped(t *testing.T) {
	t.Parallel()
	socket := newMachine(t, withAdmin(settings{"admin.idleTimeout": "200"})).start().adminSocket()
	var err error
	for err == nil {
		_, err = io.WriteString(socket, "GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n")
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the server still waits to send")
	}
}

func (m *machine) adminSocket() net.Conn {
	socket, err := net.Dial("tcp", m.AdminAddr())
	if err != nil || socket.SetDeadline(time.Now().Add(testkit.Patience)) != nil {
		m.t.Fatal("cannot reach the admin port", err)
	}
	m.t.Cleanup(func() { socket.Close() })
	return socket
}

func TestAdminPortSpeaksTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	for key, plainStatus := range map[string]int{"admin.forceHttps": http.StatusBadRequest, "admin.portUnification": http.StatusOK} {
		m := newMachine(t, withAdmin(settings{key: "true", "ssl.quorum.keyStore.location": ca.Issue("zk", "127.0.0.1").KeyStore()})).start()
		silent := m.adminSocket()
		ask(t, &http.Transport{TLSClientConfig: ca.ClientConfig()}, "https://"+m.AdminAddr()+"/commands/ruok", nil).shows("ruok", "command")
		m.ask("ruok", nil).want(plainStatus)
		if plainStatus == http.StatusOK {
			m.awaitGauge("insecure_admin_count", 1, 1)
		}
		silent.Close()
	}
}

func TestAdminClientsAreNamedByTheirCertificates(t *testing.T) {
	t.Parallel()
	clients, peers := testkit.NewCA(t, "clients"), testkit.NewCA(t, "peers")
	both := t.TempDir() + "/both.pem"
	if err := os.WriteFile(both, append(clients.PEM(), peers.PEM()...), 0o600); err != nil {
		t.Fatal(err)
	}
	m := newMachine(t, withAdmin(securePort(clients, settings{
		"admin.forceHttps": "true", "admin.needClientAuth": "true", "X509AuthenticationProvider.superUser": "CN=ann",
		"ssl.quorum.keyStore.location": peers.Issue("zk", "127.0.0.1").KeyStore(), "ssl.quorum.trustStore.location": both,
	}))).start()
	dialTLS(t, m.SecureAddr(), clients.Issue("bob"), clients).guardRoot(acl.Entry{Perms: acl.All, Scheme: "x509", ID: "CN=bob"})
	as := func(own ...*testkit.Cert) adminReply {
		via := &http.Transport{TLSClientConfig: peers.ClientConfig(own...)}
		return ask(t, via, "https://"+m.AdminAddr()+"/commands/snapshot", nil, "Authorization", "x509")
	}
	as(clients.Issue("ann")).want(http.StatusOK)
	as(clients.Issue("bob")).want(http.StatusForbidden)
	as(peers.Issue("ann")).want(http.StatusForbidden)
	for _, reply := range []adminReply{as(), as(testkit.NewCA(t, "other").Issue("ann"))} {
		if reply.err == nil {
			t.Errorf("a caller with no trusted certificate got %d", reply.status)
		}
	}
}
