package server_test

import (
	"io"
	"net"
	"testing"
)

// Only on Linux is all of 127.0.0.0/8 loopback.
func TestEachHostHasItsOwnShareOfConnections(t *testing.T) {
	t.Parallel()
	for key, want := range map[string]string{"maxClientCnxns": "imok", "maxCnxns": ""} {
		m := newMachine(t, settings{key: "1"}).start()
		m.dial()
		otherHost := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
		socket, err := otherHost.Dial("tcp", m.Addr())
		if err != nil {
			t.Fatal(err)
		}
		_, _ = io.WriteString(socket, "ruok") // A refusal shows as no answer.
		if got, err := io.ReadAll(socket); string(got) != want {
			t.Errorf("with %s=1, a second host got %q (%v), want %q", key, got, err, want)
		}
		socket.Close()
	}
}
