package auth

import (
	"net/netip"

	"github.com/paddock-zk/paddock/internal/ensemble"
)

// serverScheme marks a peer's own write. No client can prove it, and Apache's
// leader passes over it.
const serverScheme = "paddock"

// ServerProofs returns what a learner sends with a write of its own.
func ServerProofs() []ensemble.Identity {
	return []ensemble.Identity{{Scheme: "super"}, {Scheme: serverScheme}}
}

// Proofs returns what a learner tells the leader about p. The slice is shared.
func (p *Principal) Proofs() []ensemble.Identity {
	if p.proofs == nil {
		p.proofs = []ensemble.Identity{{Scheme: "ip", ID: JavaAddr(p.addr)}}
		if p.login != "" {
			p.proofs = append(p.proofs, ensemble.Identity{Scheme: saslScheme, ID: p.login})
		}
		if p.superLogin {
			p.proofs = append(p.proofs, ensemble.Identity{Scheme: "super"})
		}
		for i, digest := range p.digests {
			if i == p.superAt {
				p.proofs = append(p.proofs, ensemble.Identity{Scheme: "super"})
			}
			p.proofs = append(p.proofs, ensemble.Identity{Scheme: "digest", ID: digest})
		}
		for _, id := range p.certificateIdentities() {
			p.proofs = append(p.proofs, ensemble.Identity{Scheme: id.Scheme, ID: id.User})
		}
	}
	return p.proofs
}

// Assume makes p the client that a learner vouches for.
func (p *Principal) Assume(proofs []ensemble.Identity) {
	*p = Principal{cfg: p.cfg, digests: p.digests[:0], superAt: -1}
	for _, proof := range proofs {
		switch proof.Scheme {
		case "ip":
			if addr, err := netip.ParseAddr(proof.ID); err == nil {
				p.addr = addr.Unmap().WithZone("")
			}
		case "digest":
			p.digests = append(p.digests, proof.ID)
		case saslScheme:
			p.login = proof.ID
		case "super":
			p.superAt = len(p.digests)
		case x509Scheme:
			p.subject = new(proof.ID)
		case serverScheme:
			p.server = true
		}
	}
}

// IsServer reports whether p is a peer that writes for itself.
func (p *Principal) IsServer() bool { return p.server }
