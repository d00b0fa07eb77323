package ensemble

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Address is one way for peers to reach a member.
type Address struct {
	Host                     string
	QuorumPort, ElectionPort int
}

// Addresses returns all of m's addresses, in the order of their hosts.
func (m Member) Addresses() []Address {
	return append([]Address{{m.Host, m.QuorumPort, m.ElectionPort}}, m.Others...)
}

// QuorumAddrs returns where m listens for learners.
func (m Member) QuorumAddrs() []string { return m.addrs(func(a Address) int { return a.QuorumPort }) }

// ElectionAddrs returns where m listens for votes.
func (m Member) ElectionAddrs() []string {
	return m.addrs(func(a Address) int { return a.ElectionPort })
}

func (m Member) addrs(port func(Address) int) (addrs []string) {
	for _, a := range m.Addresses() {
		addrs = append(addrs, net.JoinHostPort(a.Host, strconv.Itoa(port(a))))
	}
	return addrs
}

// AsObserverMaster returns m as observers dial it.
func (m Member) AsObserverMaster(port int) Member {
	all := m.Addresses()
	for i := range all {
		all[i].QuorumPort = port
	}
	m.QuorumPort, m.Others = port, all[1:]
	return m
}

// IsWildcard reports whether host stands for every interface, as it does for
// [net.Listen]. A member may write its own host so.
func IsWildcard(host string) bool {
	ip, err := netip.ParseAddr(host)
	return host == "" || err == nil && ip.IsUnspecified()
}

// IsLoopback reports whether host is localhost or a loopback address.
func IsLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && ip.IsLoopback()
}

// CanonicalHost gives one spelling to a host, without resolving it.
func CanonicalHost(host string) string {
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.Unmap().String()
	}
	return strings.ToLower(host)
}

// SetAddresses gives m one address or several, in the order in which Apache writes them.
func (m *Member) SetAddresses(all []Address) {
	spelling := func(a Address) string { return strings.Trim(javaHost(a.Host), "[]") }
	all = slices.SortedFunc(slices.Values(all), func(a, b Address) int {
		return cmp.Or(cmp.Compare(spelling(a), spelling(b)), cmp.Compare(a.QuorumPort, b.QuorumPort))
	})
	m.Host, m.QuorumPort, m.ElectionPort = all[0].Host, all[0].QuorumPort, all[0].ElectionPort
	m.Others = append([]Address(nil), all[1:]...)
}

// javaHost spells a host as Java does, which writes all eight groups of an IPv6 address.
func javaHost(host string) string {
	ip, err := netip.ParseAddr(host)
	if err != nil {
		return host
	}
	if ip = ip.Unmap(); ip.Is4() {
		return ip.String()
	}
	var groups []string
	for group := range slices.Chunk(ip.AsSlice(), 2) {
		groups = append(groups, fmt.Sprintf("%x", binary.BigEndian.Uint16(group)))
	}
	host = strings.Join(groups, ":")
	if ip.Zone() != "" {
		host += "%" + ip.Zone()
	}
	return "[" + host + "]"
}
