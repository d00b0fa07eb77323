package auth

import (
	"net/netip"
	"slices"

	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// Readers is an index of those whom a long ACL lets read, for judging many principals against it.
// It only finds the entries that could name one, and [Principal.is] decides.
type Readers struct {
	entries  map[acl.Entry]bool // Without their permissions.
	networks map[netip.Prefix]acl.Entry
	anyLogin acl.Entry // One login fits every entry of its scheme.
}

// NewReaders takes a list that is not empty.
func NewReaders(list acl.List) *Readers {
	r := &Readers{entries: map[acl.Entry]bool{}, networks: map[netip.Prefix]acl.Entry{}}
	for entry := range list.All() {
		if entry.Perms&acl.Read == 0 {
			continue
		}
		entry.Perms = 0
		switch r.entries[entry] = true; entry.Scheme {
		case saslScheme:
			r.anyLogin = entry
		case ipScheme:
			if network, ok := parseNetwork(entry.ID); ok {
				r.networks[network.Masked()] = entry
			}
		}
	}
	return r
}

// Has is [Principal.May] read, in a time that does not depend on the list.
func (r *Readers) Has(p *Principal) bool {
	candidates := append(p.ownEntries(0), acl.Anyone(0), acl.Entry{Scheme: saslScheme, ID: p.cfg.SASL.AnyUser}, r.anyLogin)
	for bits := 0; bits <= p.addr.BitLen() && len(r.networks) > 0; bits++ {
		network, _ := p.addr.Prefix(bits) // It fails only past the address's length.
		if entry, ok := r.networks[network]; ok {
			candidates = append(candidates, entry)
		}
	}
	return p.BypassesACLs() || slices.ContainsFunc(candidates, func(e acl.Entry) bool { return r.entries[e] && p.is(e.Scheme, e.ID) })
}
