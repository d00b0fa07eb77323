package ensemble

import (
	"net"
	"strconv"
)

// Address is one way for peers to reach a member.
type Address struct {
	Host                     string
	QuorumPort, ElectionPort int
}

// Addresses returns all of m's, in the order of their hosts.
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
