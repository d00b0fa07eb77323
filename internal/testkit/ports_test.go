package testkit

import "testing"

func TestPortIsReservedWhileUnused(t *testing.T) {
	if port := ReservePort(t); hold(t, port) == nil {
		t.Errorf("port %d was given out twice", port)
	}
}
