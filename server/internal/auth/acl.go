package auth

import (
	"slices"
	"strings"

	"github.com/paddock-zk/paddock/internal/security/sasl"
	"github.com/paddock-zk/paddock/internal/security/tlsconf"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// May reports whether list grants p any of perms.
func (p *Principal) May(list acl.List, perms int32) bool {
	if list == acl.Open || p.BypassesACLs() {
		return true
	}
	if !p.remembers || list.Size() < minRememberedACL {
		return p.judge(list, perms)
	}
	may, isKnown := p.verdicts[question{list, perms}]
	if !isKnown {
		if may = p.judge(list, perms); p.verdicts == nil {
			p.verdicts = map[question]bool{}
		}
		p.verdicts[question{list, perms}] = may
	}
	return may
}

// minRememberedACL is the size in bytes from which judging costs more than a look-up.
const minRememberedACL = 256

type question struct {
	list  acl.List
	perms int32
}

// RememberVerdicts has p judge no long list twice until forget, as the parts of one multi could ask it to
// tens of thousands of times. Its identities must not change meanwhile.
func (p *Principal) RememberVerdicts() (forget func()) {
	p.remembers = true
	return func() { p.remembers, p.verdicts = false, nil }
}

// Frozen returns p as it is now, for one other goroutine. It remembers its verdicts.
func (p *Principal) Frozen() *Principal {
	frozen := *p // Its identities are only ever appended to.
	frozen.remembers, frozen.verdicts = true, nil
	return &frozen
}

func (p *Principal) judge(list acl.List, perms int32) bool {
	empty := true // Only an old data directory has an empty list.
	for entry := range list.All() {
		if entry.Perms&perms != 0 && p.is(entry.Scheme, entry.ID) {
			return true
		}
		empty = false
	}
	return empty
}

// BypassesACLs reports whether p is a superuser, or ACLs bind nobody.
func (p *Principal) BypassesACLs() bool { return p.cfg.SkipACL || p.IsSuper() }

func (p *Principal) is(scheme, id string) bool {
	switch scheme {
	case worldScheme:
		return id == "anyone"
	case x509Scheme:
		return p.hasSubject() && id == *p.subject
	case digestScheme:
		return slices.Contains(p.digests, id)
	case saslScheme:
		return p.isLogin(id)
	case ipScheme:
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
		if user, _, ok := strings.Cut(entry.ID, ":"); ok && entry.Scheme == digestScheme {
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
		case entry.Scheme == authScheme:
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
		entries = append(entries, acl.Entry{Perms: perms, Scheme: digestScheme, ID: id})
	}
	return entries
}

func (p *Principal) isValid(entry acl.Entry) bool {
	switch entry.Scheme {
	case worldScheme:
		return entry.ID == "anyone"
	case x509Scheme:
		return p.cfg.X509.Enabled && tlsconf.IsValidDN(entry.ID)
	case digestScheme:
		return p.cfg.DigestEnabled && strings.Count(strings.TrimRight(entry.ID, ":"), ":") == 1
	case saslScheme:
		_, ok := sasl.ParseName(entry.ID)
		return ok && p.cfg.SASL.InACLs
	case ipScheme:
		_, ok := parseNetwork(entry.ID)
		return ok
	}
	return false
}
