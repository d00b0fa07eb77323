package auth

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/subtle"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/config"
)

// MaxDigestBytes bounds one connection's digest identities, which a learner sends to its leader with every write.
const MaxDigestBytes = 64 << 10

// HasRoomFor reports whether an auth request would leave p within [MaxDigestBytes].
func (p *Principal) HasRoomFor(scheme string, credential []byte) bool {
	if scheme != digestScheme {
		return true
	}
	id := p.digestOf(credential)
	size := len(id)
	for _, held := range p.digests {
		size += len(held)
	}
	return size <= MaxDigestBytes || slices.Contains(p.digests, id)
}

func (p *Principal) addDigest(credential []byte) {
	id := p.digestOf(credential)
	if slices.Contains(p.digests, id) {
		return
	}
	if subtle.ConstantTimeCompare([]byte(id), []byte(p.cfg.SuperDigest)) == 1 || p.isPeer(credential) {
		p.superAt = len(p.digests)
	}
	p.digests = append(p.digests, id)
	p.proofs = nil
	if user, _, hasPassword := strings.Cut(string(credential), ":"); hasPassword {
		p.digestLogins = append(p.digestLogins, Login{Name: digestScheme + ":" + user, Proof: id})
	}
}

// isPeer makes a superuser of whoever has the peers' password, who could pose as a member anyway.
func (p *Principal) isPeer(credential []byte) bool {
	return p.cfg.PeerPassword != "" && subtle.ConstantTimeCompare(credential, []byte(config.PeerUser+":"+p.cfg.PeerPassword)) == 1
}

func (p *Principal) digestOf(credential []byte) string {
	user, _, _ := strings.Cut(string(credential), ":")
	return user + ":" + base64.StdEncoding.EncodeToString(digestHash(p.cfg.DigestHash, credential))
}

func digestHash(algorithm string, credential []byte) []byte {
	switch algorithm {
	case "SHA-256":
		return new(sha256.Sum256(credential))[:]
	case "SHA3-256":
		return new(sha3.Sum256(credential))[:]
	}
	return new(sha1.Sum(credential))[:]
}
