package session

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"

	"github.com/paddock-zk/paddock/internal/proto"
)

// PasswordUnder returns a password that only those who hold secret can derive,
// or with no secret, Apache's. Members of different releases must agree on it.
func PasswordUnder(secret string, id int64) [proto.PasswordSize]byte {
	if secret == "" {
		return Password(id)
	}
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "paddock session password v1 %016x", uint64(id))
	return [proto.PasswordSize]byte(mac.Sum(nil))
}
