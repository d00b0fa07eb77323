package auth

import (
	"net/netip"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

// Digests of "alice:secret" and "bob:pw", computed with openssl.
const (
	alice = "alice:aYXlLOpEooaV1cRAvUL1fp9Qt7E="
	bob   = "bob:ikIaKsbtGweaHnb/jKn7OHqbunM="
)

func principal(cfg config.Auth, addr string, credentials ...string) *Principal {
	p := NewPrincipal(&cfg, netip.MustParseAddr(addr))
	for _, credential := range credentials {
		p.Authenticate("digest", []byte(credential))
	}
	return p
}

func withDigests(credentials ...string) *Principal {
	return principal(config.Auth{DigestEnabled: true}, "10.1.2.3", credentials...)
}

func reader(scheme, id string) acl.Entry { return acl.Entry{Perms: acl.Read, Scheme: scheme, ID: id} }

func TestEachHashGivesItsDigest(t *testing.T) {
	for hash, id := range map[string]string{
		"SHA1":     alice,
		"SHA-256":  "alice:PRHcR5wI47NodzED1kdmwuQgzjlyeTL88tj02dWZvlk=",
		"SHA3-256": "alice:0klP1LIWwp/NTn37H9CfAMkncGve/93qqLrI9ZwVcNo=",
	} {
		cfg, list := config.Auth{DigestEnabled: true, DigestHash: hash}, acl.New(reader("digest", id))
		if !principal(cfg, "::1", "alice:secret").May(list, acl.Read) {
			t.Errorf("%s: the right password is refused", hash)
		}
		if principal(cfg, "::1", "alice:guess").May(list, acl.Read) {
			t.Errorf("%s: a wrong password is accepted", hash)
		}
	}
}

func TestKnownSchemes(t *testing.T) {
	for scheme, want := range map[string]bool{"digest": true, "ip": true, "world": false, "super": false, "": false} {
		if got := withDigests().Authenticate(scheme, nil); got != want {
			t.Errorf("Authenticate(%q) = %t", scheme, got)
		}
	}
	p := principal(config.Auth{}, "::1")
	_, valid := p.Resolve([]acl.Entry{reader("digest", alice)}, 100)
	if p.Authenticate("digest", []byte("alice:secret")) || valid {
		t.Error("the digest scheme works while it is turned off")
	}
}

func TestMay(t *testing.T) {
	super := config.Auth{DigestEnabled: true, SuperDigest: alice}
	shut := acl.New(acl.Anyone(0))
	for name, test := range map[string]struct {
		who  *Principal
		list acl.List
		want bool
	}{
		"world":             {withDigests(), acl.New(acl.Anyone(acl.Read)), true},
		"other permissions": {withDigests(), acl.New(acl.Anyone(acl.All &^ acl.Read)), false},
		"a later entry":     {withDigests("bob:pw"), acl.New(reader("digest", alice), reader("digest", bob)), true},
		"unknown scheme":    {withDigests(), acl.New(reader("other", "anyone")), false},
		"empty list":        {withDigests(), acl.New(), true},
		"skipACL":           {principal(config.Auth{SkipACL: true}, "::1"), shut, true},
		"super":             {principal(super, "::1", "alice:secret"), shut, true},
		"not super":         {principal(super, "::1", "alice:guess", ""), shut, false},
	} {
		if got := test.who.May(test.list, acl.Read); got != test.want {
			t.Errorf("%s: May = %t", name, got)
		}
	}
}

func TestIPEntriesMatchNetworks(t *testing.T) {
	for _, test := range []struct {
		addr, id string
		want     bool
	}{
		{"10.1.2.3", "10.1.2.3", true},
		{"10.1.2.3", "10.1.2.4", false},
		{"10.1.2.3", "010.001.2.3", true},
		{"10.1.2.3", "10.1.3.255/23", true},
		{"10.1.2.3", "10.1.3.255/24", false},
		{"10.1.2.3", "0.0.0.0/0", true},
		{"10.1.2.3", "::/0", false},
		{"::ffff:10.1.2.3", "10.1.2.3", true},
		{"fe80::1%eth0", "fe80::/10", true},
		{"::1", "0:0:0:0:0:0:0:1", true},
	} {
		if got := principal(config.Auth{}, test.addr).May(acl.New(reader("ip", test.id)), acl.Read); got != test.want {
			t.Errorf("%s in %s = %t", test.addr, test.id, got)
		}
	}
}

func TestIdentitiesAreListedOnceWithoutHashes(t *testing.T) {
	p := principal(config.Auth{DigestEnabled: true, SuperDigest: alice}, "2001:db8::1", "bob:pw", "alice:secret", "bob:pw")
	want := []Identity{{"ip", "2001:db8:0:0:0:0:0:1"}, {"digest", "bob"}, {"super", ""}, {"digest", "alice"}}
	if diff := cmp.Diff(want, p.Identities()); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyAdminsSeeHashes(t *testing.T) {
	entries := []acl.Entry{{Perms: acl.Admin, Scheme: "digest", ID: alice}, reader("digest", bob), reader("ip", "::1")}
	list := acl.New(entries...)
	if diff := cmp.Diff(entries, withDigests("alice:secret").Show(list)); diff != "" {
		t.Errorf("admin: %s", diff)
	}
	entries[0].ID, entries[1].ID = "alice:x", "bob:x"
	if diff := cmp.Diff(entries, withDigests("bob:pw").Show(list)); diff != "" {
		t.Errorf("reader: %s", diff)
	}
}

func TestResolveExpandsAuthAndDropsDuplicates(t *testing.T) {
	p, world, mine := withDigests("alice:secret", "bob:pw"), acl.Anyone(acl.Read), reader("auth", "")
	requested, room := []acl.Entry{world, mine, world, mine}, len(alice)+len(bob)
	list, ok := p.Resolve(requested, room)
	if !ok {
		t.Fatal("refused")
	}
	if diff := cmp.Diff([]acl.Entry{world, reader("digest", alice), reader("digest", bob)}, list.Entries()); diff != "" {
		t.Error(diff)
	}
	if _, ok := p.Resolve(requested, room-1); ok {
		t.Error("expanded past the limit")
	}
}

func TestResolveRefusesInvalidLists(t *testing.T) {
	if _, ok := withDigests().Resolve(nil, 100); ok {
		t.Error("an empty list is accepted")
	}
	for scheme, ids := range map[string][]string{
		"world":  {"", "someone"},
		"auth":   {""},
		"super":  {""},
		"digest": {"", "alice", "alice:", "a:b:c"},
		"ip":     {"", "host", "1.2.3", "1.2.3.4.5", "1.2.3.256", "1.2.3.4/", "1.2.3.4/33", "1.2.3.4/-1", "::/129", "fe80::1%eth0"},
	} {
		for _, id := range ids {
			if _, ok := withDigests().Resolve([]acl.Entry{acl.Anyone(acl.All), reader(scheme, id)}, 100); ok {
				t.Errorf("%s:%s is accepted", scheme, id)
			}
		}
	}
}
