package auth

import (
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// operatorScheme marks the close of a session by someone else. Like [serverScheme], no client can prove it.
const operatorScheme = "paddock-operator"

// OperatorProofs returns what goes with the close of a session by p, which is nil for the program that embeds the server.
func OperatorProofs(p *Principal) []ensemble.Identity {
	proofs := []ensemble.Identity{{Scheme: operatorScheme}}
	if p != nil {
		proofs = append(proofs, p.Proofs()...)
	}
	return proofs
}

// Author returns what the history keeps of a write's proofs. It holds no password, and no hash of one.
// The ids of other schemes, which an Apache follower may send, could be secret.
func Author(proofs []ensemble.Identity) (a txn.Author) {
	for _, proof := range proofs {
		name := proof.ID
		switch proof.Scheme {
		case serverScheme:
			a.Role = txn.Server
		case operatorScheme:
			a.Role = txn.Operator
		case ipScheme:
			if addr, err := netip.ParseAddr(proof.ID); err == nil && !addr.IsUnspecified() {
				a.Address = addr.Unmap().WithZone("")
			}
		case digestScheme:
			if name = digestUser(proof.ID); name == "" {
				continue
			}
			fallthrough
		case saslScheme, x509Scheme:
			if user := proof.Scheme + ":" + name; !slices.Contains(a.Users, user) {
				a.Users = append(a.Users, user)
			}
		}
	}
	return a
}

// digestUser returns "" if the credential had no colon, since it may then be a password alone.
// That shows in a hash of nothing but the user, by whichever algorithm the client's server has.
func digestUser(id string) string {
	user, hash, _ := strings.Cut(id, ":")
	for _, algorithm := range []string{"SHA1", "SHA-256", "SHA3-256"} {
		if hash == base64.StdEncoding.EncodeToString(digestHash(algorithm, []byte(user))) {
			return ""
		}
	}
	return user
}
