package auth

import (
	"net/netip"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// serverScheme marks a peer's own write. No client can prove it, and Apache's
// leader passes over it.
const serverScheme = "paddock"

// ServerProofs returns what a learner sends with a write of its own.
func ServerProofs() []ensemble.Identity {
	return []ensemble.Identity{{Scheme: superScheme}, {Scheme: serverScheme}}
}

// Proofs returns what a learner tells the leader about p. The slice is shared.
func (p *Principal) Proofs() []ensemble.Identity {
	if p.proofs == nil {
		p.proofs = p.proved()
	}
	return p.proofs
}

// Assume makes p the client that a learner vouches for.
func (p *Principal) Assume(proofs []ensemble.Identity) {
	*p = Principal{cfg: p.cfg, digests: p.digests[:0], superAt: -1}
	for _, proof := range proofs {
		switch proof.Scheme {
		case ipScheme:
			if addr, err := netip.ParseAddr(proof.ID); err == nil {
				p.addr = addr.Unmap().WithZone("")
			}
		case digestScheme:
			p.digests = append(p.digests, proof.ID)
		case saslScheme:
			p.login = proof.ID
		case superScheme:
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
