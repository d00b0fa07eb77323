package sasl

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"
)

const lookupTimeout = 5 * time.Second

// Resolver is the part of [net.Resolver] that finds a host's canonical name.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

// principalHost returns a server line's host as principals have it. As in Java, its
// canonical name is one that its address maps back to, and that leads to that address.
func (p *PeerLogins) principalHost(host string) string {
	if p.Canonical == nil {
		return host
	}
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	addrs, _ := p.Canonical.LookupNetIP(ctx, "ip", host) // After a failed lookup, the host stands for itself.
	for _, addr := range addrs {
		names, _ := p.Canonical.LookupAddr(ctx, addr.Unmap().String())
		for _, name := range names {
			back, _ := p.Canonical.LookupNetIP(ctx, "ip", name)
			if slices.ContainsFunc(back, func(other netip.Addr) bool { return other.Unmap() == addr.Unmap() }) {
				return strings.TrimSuffix(name, ".")
			}
		}
	}
	return host
}
