package testkit

import "testing"

func TestPortIsReservedWhileUnused(t *testing.T) {
	if port := ReservePort(t); lockPort(t, port) == nil {
		t.Errorf("port %d was given out twice", port)
	}
}
