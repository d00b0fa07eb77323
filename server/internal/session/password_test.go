package session

import (
	"fmt"
	"testing"
)

// Members of two releases must derive the same password.
func TestPasswordUnderASecret(t *testing.T) {
	if got, want := fmt.Sprintf("%x", DerivedPassword("a secret", 1<<56|2)), "70c14ccd66e5f1197265b4653c137d30"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestVerifierOfALaterVersionAcceptsNoPassword(t *testing.T) {
	password, v := NewPassword()
	apaches := ApachePassword(7)
	for _, known := range []Verifier{v, v.WithApachePassword()} {
		later := "\x02" + known[1:]
		if !known.Accepts("", 7, password[:]) || later.Accepts("", 7, password[:]) || later.Accepts("", 7, apaches[:]) {
			t.Errorf("%x must accept its password, and %x none", known, later)
		}
	}
}
