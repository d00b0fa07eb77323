package auth

import (
	"net/netip"
	"testing"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

func TestAnAuthorHasNamesAndNoSecret(t *testing.T) {
	for _, algorithm := range []string{"SHA1", "SHA-256", "SHA3-256"} {
		cfg := &config.Auth{DigestEnabled: true, DigestHash: algorithm, X509: config.X509{Enabled: true}}
		p := NewPrincipal(cfg, netip.MustParseAddr("2001:db8::7"))
		for _, credential := range []string{"alice:secret", "alice:an:other", "a password alone", ":nameless"} {
			p.Authenticate(digestScheme, []byte(credential))
		}
		p.Authenticate(ipScheme, []byte("10.9.9.9"))
		p.LoggedIn("bob")
		p.Certified("CN=carol")
		const client = "address=2001:db8::7 user=sasl:bob user=digest:alice user=x509:CN=carol"
		for want, proofs := range map[string][]ensemble.Identity{
			client:                  append([]ensemble.Identity{{Scheme: "token", ID: "secret"}}, p.Proofs()...),
			"by=operator " + client: OperatorProofs(p),
			"by=operator":           OperatorProofs(nil),
			"by=server":             ServerProofs(),
			"by=client":             NewPrincipal(cfg, netip.Addr{}).Proofs(),
		} {
			if got := new(Author(proofs)).String(); got != want {
				t.Errorf("%s: got %s, want %s", algorithm, got, want)
			}
		}
	}
}
