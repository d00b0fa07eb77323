// Package auth knows who a connection is, and what ACLs let it do.
package auth

import (
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha3"
	"crypto/subtle"
	"encoding/base64"
	"net/netip"
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/acl"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/dn"
	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/internal/sasl"
)

// Principal is the identities of one connection.
type Principal struct {
	subject      *string // Of its certificate, if it has shown one.
	superSubject bool

	cfg     *config.Auth
	addr    netip.Addr
	digests []string // "user:hash", in the order proved.
	superAt int      // The index of the digest that is the super user's, or -1.
	server  bool     // It is a Paddock peer, and no client.
	proofs  []ensemble.Identity

	login      string // Proved by SASL.
	superLogin bool
}

// NewPrincipal returns a client at addr that has proved nothing yet.
func NewPrincipal(cfg *config.Auth, addr netip.Addr) *Principal {
	return &Principal{cfg: cfg, addr: addr.Unmap().WithZone(""), superAt: -1}
}

// Authenticate takes an auth request, and reports whether its scheme is known.
// Any digest credential is accepted: a wrong one just matches no ACL.
func (p *Principal) Authenticate(scheme string, credential []byte) bool {
	if scheme == x509Scheme {
		return p.hasSubject()
	}
	if scheme != "digest" || !p.cfg.DigestEnabled {
		return scheme == "ip"
	}
	id := p.digestOf(credential)
	if slices.Contains(p.digests, id) {
		return true
	}
	if subtle.ConstantTimeCompare([]byte(id), []byte(p.cfg.SuperDigest)) == 1 {
		p.superAt = len(p.digests)
	}
	p.digests, p.proofs = append(p.digests, id), nil
	return true
}

// MaxDigestBytes bounds one connection's digest identities, which a learner sends to its leader with every write.
const MaxDigestBytes = 64 << 10

// HasRoomFor reports whether an auth request would leave p within [MaxDigestBytes].
func (p *Principal) HasRoomFor(scheme string, credential []byte) bool {
	if scheme != "digest" {
		return true
	}
	id := p.digestOf(credential)
	size := len(id)
	for _, held := range p.digests {
		size += len(held)
	}
	return size <= MaxDigestBytes || slices.Contains(p.digests, id)
}

func (p *Principal) digestOf(credential []byte) string {
	user, _, _ := strings.Cut(string(credential), ":")
	return user + ":" + base64.StdEncoding.EncodeToString(p.hash(credential))
}

func (p *Principal) hash(credential []byte) []byte {
	switch p.cfg.DigestHash {
	case "SHA-256":
		return new(sha256.Sum256(credential))[:]
	case "SHA3-256":
		return new(sha3.Sum256(credential))[:]
	}
	return new(sha1.Sum(credential))[:]
}

// Identity is one line of a whoAmI reply.
type Identity struct{ Scheme, User string }

// Identities lists who p is, without password hashes.
func (p *Principal) Identities() []Identity {
	ids := []Identity{{"ip", JavaAddr(p.addr)}}
	if p.login != "" {
		ids = append(ids, Identity{saslScheme, p.login})
	}
	if p.superLogin {
		ids = append(ids, Identity{"super", ""})
	}
	for i, digest := range p.digests {
		if i == p.superAt {
			ids = append(ids, Identity{"super", ""})
		}
		user, _, _ := strings.Cut(digest, ":")
		ids = append(ids, Identity{"digest", user})
	}
	return append(ids, p.certificateIdentities()...)
}

// May reports whether list grants p any of perms.
func (p *Principal) May(list acl.List, perms int32) bool {
	if list == acl.Open || p.cfg.SkipACL || p.superAt >= 0 || p.superSubject || p.superLogin {
		return true
	}
	empty := true // Only an old data directory has an empty list.
	for entry := range list.All() {
		if entry.Perms&perms != 0 && p.is(entry.Scheme, entry.ID) {
			return true
		}
		empty = false
	}
	return empty
}

func (p *Principal) is(scheme, id string) bool {
	switch scheme {
	case "world":
		return id == "anyone"
	case x509Scheme:
		return p.hasSubject() && id == *p.subject
	case "digest":
		return slices.Contains(p.digests, id)
	case saslScheme:
		return p.isLogin(id)
	case "ip":
		network, ok := parseNetwork(id)
		return ok && network.Contains(p.addr)
	}
	return false
}

// Show returns list as p may see it: password hashes are for its admins.
func (p *Principal) Show(list acl.List) []acl.Entry {
	entries := list.Entries()
	if p.May(list, acl.Admin) {
		return entries
	}
	for i, entry := range entries {
		if user, _, ok := strings.Cut(entry.ID, ":"); ok && entry.Scheme == "digest" {
			entries[i].ID = user + ":x"
		}
	}
	return entries
}

// Resolve turns the entries of a request into the list to store: duplicates go,
// and the auth scheme becomes what p has proved. It fails if an entry is invalid, or
// if the auth scheme would add more than maxBytes.
func (p *Principal) Resolve(requested []acl.Entry, maxBytes int) (acl.List, bool) {
	if len(requested) == 1 && requested[0] == acl.Anyone(acl.All) {
		return acl.Open, true
	}
	var entries []acl.Entry
	seen := map[acl.Entry]bool{}
	for _, entry := range requested {
		switch {
		case seen[entry]:
		case entry.Scheme == "auth":
			own := p.ownEntries(entry.Perms)
			for _, added := range own {
				maxBytes -= len(added.ID)
			}
			if own == nil || maxBytes < 0 {
				return acl.List{}, false
			}
			entries = append(entries, own...)
		case p.isValid(entry):
			entries = append(entries, entry)
		default:
			return acl.List{}, false
		}
		seen[entry] = true
	}
	return acl.New(entries...), len(entries) > 0
}

// ownEntries grants perms to each id that p has proved.
func (p *Principal) ownEntries(perms int32) (entries []acl.Entry) {
	if p.hasSubject() {
		entries = append(entries, acl.Entry{Perms: perms, Scheme: x509Scheme, ID: *p.subject})
	}
	if p.hasLogin() {
		entries = append(entries, acl.Entry{Perms: perms, Scheme: saslScheme, ID: p.login})
	}
	for _, id := range p.digests {
		entries = append(entries, acl.Entry{Perms: perms, Scheme: "digest", ID: id})
	}
	return entries
}

func (p *Principal) isValid(entry acl.Entry) bool {
	switch entry.Scheme {
	case "world":
		return entry.ID == "anyone"
	case x509Scheme:
		return p.cfg.X509.Enabled && dn.IsValid(entry.ID)
	case "digest":
		return p.cfg.DigestEnabled && strings.Count(strings.TrimRight(entry.ID, ":"), ":") == 1
	case saslScheme:
		_, ok := sasl.ParseName(entry.ID)
		return ok && p.cfg.SASL.InACLs
	case "ip":
		_, ok := parseNetwork(entry.ID)
		return ok
	}
	return false
}
