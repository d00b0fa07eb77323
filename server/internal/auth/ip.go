package auth

import (
	"encoding/binary"
	"net/netip"
	"strconv"
	"strings"
)

// parseNetwork reads the id of an ip ACL: an address, and perhaps "/bits".
func parseNetwork(id string) (netip.Prefix, bool) {
	host, bitsText, hasBits := strings.Cut(id, "/")
	addr, ok := parseAddr(host)
	bits := addr.BitLen()
	if hasBits {
		var err error
		if bits, err = strconv.Atoi(bitsText); err != nil {
			return netip.Prefix{}, false
		}
	}
	network := netip.PrefixFrom(addr, bits)
	return network, ok && network.IsValid()
}

// parseAddr reads IPv4 parts as decimal numbers, so "010" is ten, as in Apache.
// Package netip refuses that form, and stored ACLs must keep their meaning.
func parseAddr(host string) (netip.Addr, bool) {
	parts := strings.SplitN(host, ".", 5)
	if len(parts) != 4 {
		addr, err := netip.ParseAddr(host)
		return addr, err == nil && addr.Zone() == ""
	}
	var octets [4]byte
	for i, part := range parts {
		n, err := strconv.ParseUint(part, 10, 8)
		if err != nil {
			return netip.Addr{}, false
		}
		octets[i] = byte(n)
	}
	return netip.AddrFrom4(octets), true
}

// JavaAddr prints addr as Java does: IPv6 with all eight groups.
func JavaAddr(addr netip.Addr) string {
	if addr.Is4() {
		return addr.String()
	}
	raw := addr.As16()
	groups := make([]string, 8)
	for i := range groups {
		groups[i] = strconv.FormatUint(uint64(binary.BigEndian.Uint16(raw[2*i:])), 16)
	}
	return strings.Join(groups, ":")
}
