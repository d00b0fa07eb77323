package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
	"github.com/paddock-zk/paddock/internal/zk/proto"
)

func newPeerAddress(t *testing.T) string {
	return fmt.Sprintf("127.0.0.1:%d:%d", testkit.ReservePort(t), testkit.ReservePort(t))
}

// withAddresses returns p's server line with other peer addresses, as Paddock writes it.
func (p *peer) withAddresses(addresses ...string) string {
	_, client, _ := strings.Cut(p.config.Settings["server."+p.id()], ";")
	return strings.Join(slices.Sorted(slices.Values(addresses)), "|") + ":participant;" + client
}

func TestPeersMeetAtTheOneAddressThatWorks(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 0, settings{"multiAddress.enabled": "true"})
	for _, p := range ps {
		// The others know it by two dead addresses, and by the last of its own two.
		all := []string{newPeerAddress(t), newPeerAddress(t), newPeerAddress(t), newPeerAddress(t)}
		slices.Sort(all)
		ps.without(p).set("server."+p.id(), p.withAddresses(all[0], all[1], all[3]))
		peers{p}.set("server."+p.id(), p.withAddresses(all[2], all[3]))
	}
	leader, followers := ps.start().roles()
	followers[0].dial().do(create("/a", ""))
	leader.stop()
	followers.roles()
	peers{leader}.start()
	if _, kept := ps.agree()["/a"]; !kept {
		t.Fatal("the write is gone")
	}
}

func TestAReconfigGivesServersSeveralAddresses(t *testing.T) {
	t.Parallel()
	ps := newEnsemble(t, 3, 0, reconfigurable).start()
	var lines []string
	for _, p := range ps {
		lines = append(lines, "server."+p.id()+"="+p.withAddresses(newPeerAddress(t), newPeerAddress(t)))
	}
	leader, _ := ps.roles()
	leader.dial().expect(proto.BadArguments, reconfig(lines[:1]))
	leader.awaitLog("set multiAddress.enabled=true")

	ps.stop()
	ps.set("multiAddress.enabled", "true").start()
	want := ps.lines()
	for i, line := range lines {
		leader, _ = ps.roles()
		s := leader.dial()
		s.send(reconfig([]string{line})) // A leader that moves may hang up before it answers.
		want[i] = line
		ps.awaitMembers(want...)
	}
	ps.stop()
	ps.start().awaitMembers(lines...)
}

func TestCommandsShowEveryAddress(t *testing.T) {
	t.Parallel()
	quorumPort, electionPort := testkit.ReservePort(t), testkit.ReservePort(t)
	p := newEnsemble(t, 1, 0, settings{"multiAddress.enabled": "true", "admin.serverPort": "0"})[0]
	peers{p}.set("server.1", p.withAddresses(newPeerAddress(t), fmt.Sprintf("localhost:%d:%d", quorumPort, electionPort))).start()
	p.ask("leader", nil).shows("127.0.0.1|localhost", "leader_ip")
	view := p.ask("voting_view", nil)
	view.shows(fmt.Sprint("localhost:", quorumPort), "current_config", "1", "server_addresses", 1)
	view.shows(fmt.Sprint("localhost:", electionPort), "current_config", "1", "election_addresses", 1)
}
