package testkit

import (
	"testing"
	"time"
)

// Patience bounds every wait. It allows for several JVMs starting on a busy machine.
const Patience = 90 * time.Second

// Await calls check until it returns nil. After [Patience] it fails the test
// with "waiting for" what, and the last error.
func Await(t testing.TB, what string, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s after %s: %v", what, Patience, err)
		}
		time.Sleep(pause)
	}
}

// AwaitReturn fails the test unless call returns within [Patience].
func AwaitReturn(t testing.TB, what string, call func()) {
	t.Helper()
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		call()
	}()
	select {
	case <-returned:
	case <-time.After(Patience):
		t.Fatalf("gave up waiting for %s to return after %s", what, Patience)
	}
}
