package server_test

import (
	"errors"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/client"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func TestQuorumFormsAgainBehindProxiesAndHealthChecks(t *testing.T) {
	t.Parallel()
	rollBehindProxies(t, nil)
}

func rollBehindProxies(t *testing.T, extra settings) {
	all := newEnsemble(t, 3, 0, extra)
	for _, p := range all {
		all.without(p).reachThroughProxies(p)
	}
	all[0].start()
	if all[0].awaitNotServing(); all[0].word("ruok") != "imok" {
		t.Error("ruok must tell only that the process runs")
	}
	if err := health.AskClientPort(t.Context(), client.Dialer{}, all[0].Addr()); !errors.Is(err, health.ErrNotReady) {
		t.Errorf("with only proxies for peers, its readiness is %v", err)
	}
	all[1:].start()
	for _, p := range slices.Backward(all) {
		p.stop()
		leader, _ := all.without(p).roles()
		leader.dial().do(createAs(proto.PersistentSequential, "/n"))
		peers{p}.start()
		for _, checked := range all {
			probePorts(t, append(checked.peerPorts(), checked.Addr())...)
		}
	}
	all.roles()
	if got := len(all.agree()); got != 1+len(all) {
		t.Errorf("%d znodes, want the root and one for each restart", got)
	}
	all.stop()
	noise := regexp.MustCompile(`(?m)^.*(level=ERROR|level=WARN msg="(refused|closing)).*$`)
	for _, p := range all {
		if lines := noise.FindAllString(p.log.String(), -1); len(lines) > 0 {
			t.Errorf("server %s complains: %q", p.id(), lines)
		}
	}
}

func TestHealthChecksOnPortsWithTLSAreNotLogged(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	own := ca.Issue("peer", "127.0.0.1")
	for _, adminMode := range []string{"admin.forceHttps", "admin.portUnification"} {
		extra := withAdmin(securePort(ca, quorumStores(own, ca)))
		extra["sslQuorum"], extra["client.portUnification"], extra[adminMode] = "true", "true", "true"
		prometheus := withPrometheus(t, extra)
		p := newEnsemble(t, 1, 0, extra).start()[0]
		p.awaitLog("msg=serving") // That line names its own address, just after it starts to serve.
		secured, logged := append(p.peerPorts(), p.Addr(), p.SecureAddr()), len(p.log.String())
		probePorts(t, append(secured, p.AdminAddr(), prometheus)...)
		// Each port takes its callers in order, so it has met the probes once it answers.
		for _, addr := range secured {
			presented(t, addr, ca.ClientConfig(own))
		}
		ask(t, &http.Transport{TLSClientConfig: ca.ClientConfig()}, "https://"+p.AdminAddr()+"/commands/ruok", nil).want(http.StatusOK)
		scrape(t, prometheus)
		p.stop()
		if since := p.log.String()[logged:]; strings.Contains(since, "127.0.0.1:") {
			t.Errorf("with %s, the log names a caller:\n%s", adminMode, since)
		}
	}
}

// probePorts connects to each port and leaves, once politely and once with a reset.
func probePorts(t *testing.T, addrs ...string) {
	for _, addr := range addrs {
		for _, linger := range []int{-1, 0} {
			socket := connect(t, addr).(*net.TCPConn)
			if err := socket.SetLinger(linger); err != nil {
				t.Fatal(err)
			}
			socket.Close()
		}
	}
}
