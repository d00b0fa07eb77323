package testkit

import (
	"math/rand/v2"
	"net"
	"strconv"
	"testing"
)

// Ports lie below the ranges that Linux (from 32768) and macOS (from 49152) give
// to outgoing connections, so none is taken while its server restarts.
const firstPort, portCount = 20000, 12000

// ReservePort returns a free loopback TCP port that is the test's own until it ends.
func ReservePort(t testing.TB) int {
	t.Helper()
	return ReservePorts(t, 1)
}

// ReserveAddress returns "127.0.0.1:port" for a port from [ReservePort].
func ReserveAddress(t testing.TB) string {
	t.Helper()
	return LoopbackAddress(ReservePort(t))
}

// ReservePorts is [ReservePort] for count ports in a row. It returns the first.
func ReservePorts(t testing.TB, count int) int {
	t.Helper()
	var err error
	for range 1000 {
		port := firstPort + rand.IntN(portCount-count+1)
		for i := range count {
			if err = lockPort(t, port+i); err != nil {
				break
			}
		}
		if err == nil {
			return port
		}
	}
	t.Fatalf("found no free port: %v", err)
	return 0
}

// lockPort binds the UDP port of the same number, as a lock that all test
// binaries see and that a crash releases.
func lockPort(t testing.TB, port int) error {
	lock, err := net.ListenPacket("udp", LoopbackAddress(port))
	if err != nil {
		return err
	}
	t.Cleanup(func() { lock.Close() })
	listener, err := net.Listen("tcp", LoopbackAddress(port))
	if err != nil {
		return err
	}
	return listener.Close()
}

// LoopbackAddress returns "127.0.0.1:port".
func LoopbackAddress(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }
