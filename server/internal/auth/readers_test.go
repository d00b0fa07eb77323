package auth

import (
	"net/netip"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/zk/acl"
)

func TestAnIndexOfReadersAgreesWithItsACL(t *testing.T) {
	schemes := []string{worldScheme, digestScheme, saslScheme, x509Scheme, ipScheme, ipScheme, "other"}
	ids := []string{"anyone", "ann", "bob", "super", "", "10.0.0.1", "010.0.0.9/24", "10.1.0.0/16", "0.0.0.0/0", "::1", "::/0"}
	verdicts := map[bool]int{}
	for seed := range uint64(20_000) {
		random, cfg := seeded.New(seed, 0), new(config.Auth)
		cfg.SASL.InACLs, cfg.X509.Enabled, cfg.SkipACL = !random.OneIn(4), !random.OneIn(4), random.OneIn(20)
		cfg.SASL.AnyUser = seeded.Pick(random, "", "bob")
		p := NewPrincipal(cfg, seeded.Pick(random, netip.MustParseAddr("10.0.0.1"), netip.MustParseAddr("10.1.2.3"), netip.IPv6Loopback(), netip.Addr{}))
		p.login, p.digests = seeded.Pick(random, "", "ann", "super"), ids[1:1+random.IntN(3)]
		if random.OneIn(2) {
			p.Certified(seeded.Pick(random, "", "ann"))
		}
		var entries []acl.Entry
		for range 1 + random.IntN(6) {
			entries = append(entries, acl.Entry{Perms: seeded.Pick(random, acl.Read, acl.Write, acl.All), Scheme: seeded.Pick(random, schemes...), ID: seeded.Pick(random, ids...)})
		}
		list := acl.New(entries...)
		want := p.May(list, acl.Read)
		if verdicts[want]++; NewReaders(list).Has(p) != want {
			t.Fatalf("seed %d: %+v may read %+v: %t, but the index differs", seed, p, entries, want)
		}
	}
	if min(verdicts[true], verdicts[false]) < 1000 {
		t.Errorf("the verdicts are one-sided: %v", verdicts)
	}
}
