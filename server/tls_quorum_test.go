package server_test

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

func quorumStores(own, ca *testkit.Cert) settings {
	return settings{"ssl.quorum.keyStore.location": own.KeyStore(), "ssl.quorum.trustStore.location": ca.TrustStore()}
}

// peerPorts returns the addresses of a member's quorum and election ports.
func (p *peer) peerPorts() []string {
	line, _, _ := strings.Cut(p.config.Settings["server."+p.config.Settings["myid"]], ";")
	fields := strings.Split(line, ":")
	return []string{net.JoinHostPort(fields[0], fields[1]), net.JoinHostPort(fields[0], fields[2])}
}

// presented returns the common name of the certificate that a port shows.
func presented(t *testing.T, addr string, config *tls.Config) string {
	t.Helper()
	conn, err := tls.Dial("tcp", addr, config)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestRollingUpgradeToQuorumTLS(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	own := ca.Issue("peer", "127.0.0.1")
	ps := newEnsemble(t, 3, 0, quorumStores(own, ca)).start()
	writes := 0
	for _, step := range []settings{{"portUnification": "true"}, {"sslQuorum": "true"}, {"portUnification": "false"}} {
		for _, p := range ps {
			p.stop()
			maps.Copy(p.config.Settings, step)
			peers{p}.start()
			ps.roles()
			writes++
			p.dial().do(create(fmt.Sprint("/", writes), ""))
		}
	}
	if tree := ps.agree(); len(tree) != 1+writes {
		t.Errorf("%d writes left %d znodes", writes, len(tree))
	}
	leader, _ := ps.roles() // A follower hangs up on its quorum port.
	for _, addr := range leader.peerPorts() {
		if got := presented(t, addr, ca.ClientConfig(own)); got != "peer" {
			t.Errorf("%s shows %q", addr, got)
		}
	}
}

func TestQuorumTLSKeepsOthersOut(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	for reason, change := range map[string]settings{
		"does not speak TLS":   {"sslQuorum": "false"},
		"unknown authority":    quorumStores(testkit.NewCA(t, "other").Issue("peer", "127.0.0.1"), ca),
		"leads to its address": quorumStores(ca.Issue("peer", "127.0.0.9"), ca),
	} {
		t.Run(reason, func(t *testing.T) {
			shared := quorumStores(ca.Issue("peer", "127.0.0.1"), ca)
			shared["sslQuorum"] = "true"
			ps := newEnsemble(t, 3, 0, shared).start()
			outsider := ps[2]
			outsider.stop()
			maps.Copy(outsider.config.Settings, change)
			outsider.start()
			ps.without(outsider).roles()
			ps[0].awaitLog(reason)
			if change["sslQuorum"] == "" {
				outsider.awaitLog("remote error: tls")
			}
			ps[0].dial().do(create("/a", ""))
			outsider.awaitNotServing()
		})
	}
}
