package session

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"fmt"

	"github.com/paddock-zk/paddock/internal/zk/proto"
)

// Password is what a client shows to resume its session.
type Password = [proto.PasswordSize]byte

// A Verifier checks a random password, and does not give it away. It is
// replicated with its session. A session without one has a derived password.
//
//	version, 1 byte | flags, 1 byte | the first 16 bytes of the password's SHA-256
type Verifier string

const (
	verifierVersion    = 1
	verifierSize       = 2 + proto.PasswordSize
	flagApachePassword = 1 // The flag of a session that has been handed Apache's password too.
)

// NewPassword returns a random password.
func NewPassword() (password Password, v Verifier) {
	rand.Read(password[:])
	return password, verifierOf(password[:], 0)
}

func verifierOf(password []byte, flags byte) Verifier {
	sum := sha256.Sum256(password)
	return Verifier(append([]byte{verifierVersion, flags}, sum[:proto.PasswordSize]...))
}

// IsValid reports whether v is of a version that this release knows.
func (v Verifier) IsValid() bool { return len(v) == verifierSize && v[0] == verifierVersion }

// AcceptsApachePassword reports whether v accepts Apache's password beside the random one.
func (v Verifier) AcceptsApachePassword() bool { return v.IsValid() && v[1]&flagApachePassword != 0 }

// WithApachePassword returns a valid v that accepts both passwords, as a client that is
// handed Apache's may never get the reply.
func (v Verifier) WithApachePassword() Verifier {
	return v[:1] + Verifier([]byte{v[1] | flagApachePassword}) + v[2:]
}

// Accepts reports whether password is that of the session that v belongs to.
func (v Verifier) Accepts(secret string, id int64, password []byte) bool {
	is := func(want Password) bool { return subtle.ConstantTimeCompare(password, want[:]) == 1 }
	if v == "" {
		return is(DerivedPassword(secret, id))
	}
	return v.IsValid() && v == verifierOf(password, v[1]) || v.AcceptsApachePassword() && is(ApachePassword(id))
}

// DerivedPassword returns a password that only those who hold secret can derive,
// or with no secret, Apache's. Members of different releases must agree on it.
func DerivedPassword(secret string, id int64) Password {
	if secret == "" {
		return ApachePassword(id)
	}
	mac := hmac.New(sha256.New, []byte(secret))
	fmt.Fprintf(mac, "paddock session password v1 %016x", uint64(id))
	return Password(mac.Sum(nil))
}

// ApachePassword returns the only password that an Apache server accepts. It comes
// from the id by java.util.Random, so anybody can work it out.
func ApachePassword(id int64) (password Password) {
	const (
		secret     = 0xB3415C00
		multiplier = 0x5DEECE66D
		mask       = 1<<48 - 1
	)
	state := (uint64(id) ^ secret ^ multiplier) & mask
	for i := 0; i < len(password); i += 4 {
		state = (state*multiplier + 11) & mask
		binary.LittleEndian.PutUint32(password[i:], uint32(state>>16))
	}
	return password
}
