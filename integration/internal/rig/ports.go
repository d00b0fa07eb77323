package rig

import (
	"net"
	"strconv"
	"testing"

	"github.com/paddock-zk/paddock/internal/testkit"
)

// Port returns a free loopback TCP port that is the test's own until it ends.
func Port(t testing.TB) int {
	t.Helper()
	return testkit.ReservePort(t)
}

// Address returns "127.0.0.1:port" for a new [Port].
func Address(t testing.TB) string {
	t.Helper()
	return loopback(Port(t))
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
