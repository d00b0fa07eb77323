package server_test

import (
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestEmbeddedServerHasAnAdminPortOnlyIfAsked(t *testing.T) {
	t.Parallel()
	for _, unasked := range []settings{nil, {"admin.enableServer": "false", "admin.serverPort": "0"}} {
		if addr := newMachine(t, unasked).start().AdminAddr(); addr != "" {
			t.Errorf("with %v, an admin server listens on %s", unasked, addr)
		}
	}
	m := newMachine(t, settings{"admin.serverPort": "0"}).start()
	if !strings.HasPrefix(m.AdminAddr(), "127.0.0.1:") {
		t.Fatalf("clients come to %s, yet the admin server listens on %q", m.Addr(), m.AdminAddr())
	}
	response, err := http.Head("http://" + m.AdminAddr() + "/absent")
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusNotFound {
		t.Errorf("an unknown path got %s", response.Status)
	}
}

func TestTakenAdminPortStopsAStandaloneServer(t *testing.T) {
	t.Parallel()
	holder := newMachine(t, settings{"admin.serverPort": "0"}).start()
	_, port, _ := net.SplitHostPort(holder.AdminAddr())
	m := newMachine(t, settings{"admin.serverPort": port})
	if err := m.tryStart(t.Context()); err == nil || !strings.Contains(err.Error(), "admin.serverPort") {
		t.Fatalf("the start gave %v", err)
	}
	m.config.Settings["admin.serverPort"] = "0"
	m.start() // The failed start has let go of the directory.
}
