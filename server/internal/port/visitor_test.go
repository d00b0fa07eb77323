package port

import (
	"errors"
	"net/netip"
	"testing"
)

func TestVisitorReachesOnlyListenersThatItCouldDial(t *testing.T) {
	remote := Visitor{From: netip.MustParseAddr("192.0.2.9"), To: netip.MustParseAddr("192.0.2.1")}
	local := Visitor{From: netip.IPv6Loopback(), To: netip.IPv6Loopback()}
	for listener, want := range map[string][3]bool{ // Remote, local, proxied.
		"":                  {false, false, false},
		"[::]:2181":         {true, true, true},
		"0.0.0.0:2181":      {true, true, true},
		"127.0.0.1:2181":    {false, true, false},
		"192.0.2.1:2181":    {true, true, false},
		"198.51.100.1:2181": {false, true, false},
	} {
		bound, _ := netip.ParseAddrPort(listener)
		if got := [3]bool{remote.reaches(bound), local.reaches(bound), Visitor{}.reaches(bound)}; got != want {
			t.Errorf("%q is reached by %v, want %v", listener, got, want)
		}
	}
}

func TestVisitorIsToldOfAServerWithNoClientPort(t *testing.T) {
	if _, err := new(Port).Vet(t.Context(), Visitor{From: netip.IPv6Loopback()}); !errors.Is(err, errNoPort) {
		t.Errorf("got %v", err)
	}
}
