package sasl

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// zone maps names to addresses, and addresses to names.
type zone map[string]string

func (z zone) LookupNetIP(_ context.Context, _, host string) ([]netip.Addr, error) {
	addr, err := netip.ParseAddr(z[host])
	if err != nil {
		return nil, err
	}
	return []netip.Addr{addr}, nil
}

func (z zone) LookupAddr(_ context.Context, addr string) ([]string, error) {
	return []string{z[addr]}, nil
}

type principalRecorder struct {
	digestInitiator
	asked string
}

func (r *principalRecorder) Begin(principal string) Exchange {
	r.asked = principal
	return r.digestInitiator.Begin(principal)
}

func TestCanonicalNamesStandForServerLines(t *testing.T) {
	initiator := &principalRecorder{}
	peers := PeerLogins{
		Acceptor: &kerberosAcceptor{self: kerberosLogin{realm: "HOME"}}, Initiator: initiator, Principal: "zookeeper/_HOST",
		Canonical: zone{
			"alias": "192.0.2.1", "192.0.2.1": "real.", "real.": "192.0.2.1",
			"second": "192.0.2.2", "192.0.2.2": "unconfirmed.", "unconfirmed.": "192.0.2.9",
		},
	}
	peers.Expect(ensemble.Members{{ID: 1, Host: "alias"}, {ID: 2, Host: "second"}, {ID: 3, Host: "unknown"}})
	for host, isMember := range map[string]bool{"real": true, "alias": false, "second": true, "unconfirmed": false, "unknown": true} {
		if err := peers.checkMember("zookeeper/" + host + "@HOME"); (err == nil) != isMember {
			t.Errorf("%s: %v", host, err)
		}
	}
	conn, other := net.Pipe()
	other.Close()
	if err := peers.LogIn(t.Context(), conn, "alias:3888"); err == nil || initiator.asked != "zookeeper/real" {
		t.Errorf("asked for %q, and got %v", initiator.asked, err)
	}
}
