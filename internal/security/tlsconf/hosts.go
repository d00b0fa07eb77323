package tlsconf

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
)

// resolver is the part of [net.Resolver] that host checks use.
type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupAddr(ctx context.Context, addr string) ([]string, error)
}

// verifyServer checks that cert is for the host that was dialled, or for the address
// that this led to. Whoever controls the reverse zone picks the name that a reverse
// lookup gives, so that counts only if the operator has asked for it.
func (s *Source) verifyServer(ctx context.Context, cert *x509.Certificate, host string, ip netip.Addr) error {
	// A public authority certifies an address to whoever holds it, wherever the name should lead.
	isPrivate := s.settings.TrustStore.Path != ""
	if namesHost(cert, host) || isPrivate && namesHost(cert, ip.String()) || s.namesInReverse(ctx, cert, ip) {
		return nil
	}
	return fmt.Errorf("its certificate is for %s, not for %s; issue one that names that host, or dial it by a name that it has "+
		"(%sallowReverseDnsLookup and %[3]shostnameVerification loosen this check)", describeHosts(cert), host, s.settings.Prefix)
}

// verifyCaller checks that cert is for the address that a call came from, or for a
// name that resolves to it. A wildcard cannot be resolved, but may cover an expected host.
func (s *Source) verifyCaller(ctx context.Context, cert *x509.Certificate, ip netip.Addr, expected []string) error {
	leadsToCaller := func(host string) bool { return s.leadsTo(ctx, cert, host, ip) }
	if namesHost(cert, ip.String()) || slices.ContainsFunc(expected, leadsToCaller) ||
		slices.ContainsFunc(hostsOf(cert).DNSNames, leadsToCaller) || s.namesInReverse(ctx, cert, ip) {
		return nil
	}
	return fmt.Errorf("its certificate is for %s, and none of that leads to its address, %s; issue one that names the host or, "+
		"behind NAT or a proxy, set %sclientHostnameVerification=false", describeHosts(cert), ip, s.settings.Prefix)
}

func (s *Source) namesInReverse(ctx context.Context, cert *x509.Certificate, ip netip.Addr) bool {
	if !s.settings.ReverseDNS {
		return false
	}
	hosts, _ := s.resolver.LookupAddr(ctx, ip.String()) // A failed lookup vouches for nothing.
	return slices.ContainsFunc(hosts, func(host string) bool { return s.leadsTo(ctx, cert, host, ip) })
}

// leadsTo reports whether cert names host, and host resolves to ip.
func (s *Source) leadsTo(ctx context.Context, cert *x509.Certificate, host string, ip netip.Addr) bool {
	if strings.Contains(host, "*") || !namesHost(cert, host) {
		return false
	}
	addrs, _ := s.resolver.LookupNetIP(ctx, "ip", host) // As above.
	return slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return addr.Unmap().WithZone("") == ip })
}

func namesHost(cert *x509.Certificate, host string) bool {
	return hostsOf(cert).VerifyHostname(host) == nil
}

// hostsOf returns a certificate's hosts alone. As in Java, the common name stands in
// if there are none: keytool makes such certificates unless it is told otherwise.
func hostsOf(cert *x509.Certificate) *x509.Certificate {
	hosts := &x509.Certificate{DNSNames: cert.DNSNames, IPAddresses: cert.IPAddresses}
	if name := cert.Subject.CommonName; name != "" && len(cert.DNSNames)+len(cert.IPAddresses) == 0 {
		if ip := net.ParseIP(name); ip != nil {
			hosts.IPAddresses = []net.IP{ip}
		} else {
			hosts.DNSNames = []string{name}
		}
	}
	return hosts
}

func describeHosts(cert *x509.Certificate) string {
	hosts := hostsOf(cert)
	all := slices.Clone(hosts.DNSNames)
	for _, ip := range hosts.IPAddresses {
		all = append(all, ip.String())
	}
	return fmt.Sprintf("%q", all)
}

func remoteIP(conn net.Conn) netip.Addr {
	addr, _ := conn.RemoteAddr().(*net.TCPAddr)
	return addr.AddrPort().Addr().Unmap().WithZone("")
}
