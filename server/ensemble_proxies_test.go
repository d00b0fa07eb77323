package server_test

import (
	"errors"
	"net"
	"regexp"
	"slices"
	"testing"

	"github.com/paddock-zk/paddock/internal/client"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/proto"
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
			checked.probePorts()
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

// probePorts connects to each port and leaves, once politely and once with a reset.
func (p *peer) probePorts() {
	for _, addr := range append(p.peerPorts(), p.Addr()) {
		for _, linger := range []int{-1, 0} {
			socket := connect(p.t, addr).(*net.TCPConn)
			if err := socket.SetLinger(linger); err != nil {
				p.t.Fatal(err)
			}
			socket.Close()
		}
	}
}
