package port

import (
	"errors"
	"net"
	"net/netip"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
)

func TestCallerReachesOnlyListenersThatItCouldDial(t *testing.T) {
	remote := Caller{From: netip.MustParseAddr("192.0.2.9"), To: netip.MustParseAddr("192.0.2.1")}
	local := Caller{From: netip.IPv6Loopback(), To: netip.IPv6Loopback()}
	for listener, want := range map[string][3]bool{ // Remote, local, proxied.
		"":                  {false, false, false},
		"[::]:2181":         {true, true, true},
		"0.0.0.0:2181":      {true, true, true},
		"127.0.0.1:2181":    {false, true, false},
		"192.0.2.1:2181":    {true, true, false},
		"198.51.100.1:2181": {false, true, false},
	} {
		bound, _ := netip.ParseAddrPort(listener)
		if got := [3]bool{remote.reaches(bound), local.reaches(bound), Caller{}.reaches(bound)}; got != want {
			t.Errorf("%q is reached by %v, want %v", listener, got, want)
		}
	}
}

func TestCallerIsToldOfAServerWithNoClientPort(t *testing.T) {
	if _, err := new(Port).CheckCaller(t.Context(), Caller{From: netip.IPv6Loopback()}); !errors.Is(err, errNoPort) {
		t.Errorf("got %v", err)
	}
}

func TestCallerFromAfarNeedsTLSWhereClientsDo(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	p := &Port{cfg: &config.Config{}, secureListener: listener, tls: &tlsconf.Source{}}
	here, afar := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("192.0.2.9")
	for caller, want := range map[*Caller]error{
		{From: afar, To: here}:                  errPlainText,
		{From: afar, To: here, Encrypted: true}: nil,
		{From: here, To: here}:                  nil,
	} {
		if _, err := p.CheckCaller(t.Context(), *caller); !errors.Is(err, want) {
			t.Errorf("%+v: got %v, want %v", *caller, err, want)
		}
	}
}
