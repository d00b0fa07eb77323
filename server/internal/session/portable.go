package session

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
)

// A portable session is a replica's. It holds nothing but its watches, which its client sets again on each
// connection. Its id is a hash of its password, so any replica can take it on without having heard of it.

// History stands for a line of states that never goes back. It leads the password of a portable session.
type History [4]byte

// HistoryOf returns the history of that name.
func HistoryOf(name string) History {
	sum := sha256.Sum256([]byte(name))
	return History(sum[:len(History{})])
}

// NewPortable returns a session of h.
func NewPortable(h History) (id int64, password Password) {
	rand.Read(password[copy(password[:], h[:]):])
	return portableID(password[:]), password
}

// CheckPortable returns the history of a portable session. It reports false for a wrong password, and for any other kind of session.
func CheckPortable(id int64, password []byte) (h History, isPortable bool) {
	copy(h[:], password)
	return h, len(password) == len(Password{}) && id == portableID(password)
}

// portableID is of server 0, which members seldom are, and is never zero.
func portableID(password []byte) int64 {
	sum := sha256.Sum256(append([]byte("paddock replica "), password...))
	return int64(binary.BigEndian.Uint64(sum[:])>>8 | 1<<55)
}
