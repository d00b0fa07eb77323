package server_test

import (
	"maps"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// startUnlisted returns two voters that serve /a, and a running observer that they do not list.
func startUnlisted(t *testing.T, extra settings) (voters peers, observer *peer, line string) {
	all := newEnsemble(t, 2, 1, extra)
	voters, observer, line = all[:2], all[2], all[2].config.Settings["server.3"]
	for _, p := range voters {
		delete(p.config.Settings, "server.3")
	}
	voters.start()[0].dial().do(create("/a", "private"))
	observer.start()
	return voters, observer, line
}

func TestUnlistedObserverGetsNoDataUntilItIsListed(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	optionalTLS := settings{"sslQuorum": "true", "portUnification": "true"}
	maps.Copy(optionalTLS, quorumStores(ca.Issue("peer", "127.0.0.1"), ca))
	for name, extra := range map[string]settings{"plain": nil, "optional TLS": optionalTLS} {
		t.Run(name, func(t *testing.T) {
			voters, observer, line := startUnlisted(t, extra)
			leader, _ := voters.roles()
			leader.awaitLog("refused a server that this one does not list")
			observer.awaitLog("lists server.3")
			observer.awaitNotServing()

			voters.stop()
			voters.set("server.3", line)
			voters.start()
			append(voters, observer).roles()
			observer.dial().expectData("/a", "private")
		})
	}
}

func TestUnlistedObserverLearnsWhereItProvesItselfOrMayBeAdded(t *testing.T) {
	t.Parallel()
	ca := testkit.NewCA(t, "ca")
	requiredTLS := quorumStores(ca.Issue("peer", "127.0.0.1"), ca)
	requiredTLS["sslQuorum"] = "true"
	for name, extra := range map[string]settings{"TLS": requiredTLS, "reconfig": {"reconfigEnabled": "true"}} {
		t.Run(name, func(t *testing.T) {
			voters, observer, _ := startUnlisted(t, extra)
			append(voters, observer).roles()
			observer.dial().expectData("/a", "private")
		})
	}
}
