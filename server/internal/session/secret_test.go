package session

import (
	"fmt"
	"testing"
)

// A change would expire sessions in a rolling upgrade. The value is from openssl dgst -sha256 -hmac.
func TestSecretPasswordsStayTheSame(t *testing.T) {
	if got, want := fmt.Sprintf("%x", PasswordUnder("a secret", 1<<56|2)), "70c14ccd66e5f1197265b4653c137d30"; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}
