// Package ensemble says who the members of an ensemble are, and holds the
// contract between a server and its quorum peer.
package ensemble

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Config is what one peer knows of its ensemble.
type Config struct {
	ID      int64
	Members Members // This peer is among them.

	Tick                 time.Duration
	InitLimit, SyncLimit int           // In ticks.
	DialTimeout          time.Duration // Of an election connection.
	ListenOnAllIPs       bool
	LeaderServes         bool
	ObserverSyncs        bool // An observer's log is synced before it counts.
}

// Self returns this peer's own line.
func (c *Config) Self() Member {
	self, _ := c.Members.Find(c.ID)
	return self
}

// Member is one server line. Its hosts are kept as written, without brackets,
// so that each bind and dial resolves them afresh.
type Member struct {
	ID                       int64
	Host                     string
	QuorumPort, ElectionPort int
	Observer                 bool
	ClientHost               string
	ClientPort               int // 0 if the line has none.
}

// QuorumAddr returns where m listens for learners.
func (m Member) QuorumAddr() string { return net.JoinHostPort(m.Host, strconv.Itoa(m.QuorumPort)) }

// ElectionAddr returns where m listens for votes.
func (m Member) ElectionAddr() string { return net.JoinHostPort(m.Host, strconv.Itoa(m.ElectionPort)) }

// PeerType returns m's role as its line spells it.
func (m Member) PeerType() string {
	if m.Observer {
		return "observer"
	}
	return "participant"
}

// Members is a membership, sorted by id.
type Members []Member

// Find returns the member with the given id.
func (ms Members) Find(id int64) (Member, bool) {
	if i := slices.IndexFunc(ms, func(m Member) bool { return m.ID == id }); i >= 0 {
		return ms[i], true
	}
	return Member{}, false
}

// IsVoter reports whether id is a member that votes.
func (ms Members) IsVoter(id int64) bool {
	m, ok := ms.Find(id)
	return ok && !m.Observer
}

// Voters returns the ids of the members that vote.
func (ms Members) Voters() (ids []int64) {
	for _, m := range ms {
		if !m.Observer {
			ids = append(ids, m.ID)
		}
	}
	return ids
}

// IsQuorum reports whether the voters for which has is true make a quorum.
func (ms Members) IsQuorum(has func(id int64) bool) bool {
	var voters, present int
	for i := range ms {
		if !ms[i].Observer {
			if voters++; has(ms[i].ID) {
				present++
			}
		}
	}
	return 2*present > voters
}

// Text returns the membership as peers exchange it, and as /zookeeper/config holds it.
func (ms Members) Text() string {
	var b strings.Builder
	for _, m := range ms.inJavaOrder() {
		fmt.Fprintf(&b, "server.%d=%s:%d:%d:%s", m.ID, javaHost(m.Host), m.QuorumPort, m.ElectionPort, m.PeerType())
		if m.ClientPort != 0 {
			fmt.Fprintf(&b, ";%s:%d", javaHost(m.ClientHost), m.ClientPort)
		}
		b.WriteString("\n")
	}
	return b.String() + "version=0" // Only a reconfig moves the version.
}

// inJavaOrder lists the members by their slots in a java.util.HashMap, so that a
// client reads the same text from either kind of server. Within a slot Apache's
// order depends on the JVM; ours is by id.
func (ms Members) inJavaOrder() Members {
	slots := int64(16)
	for 4*int64(len(ms)) > 3*slots {
		slots *= 2
	}
	slot := func(id int64) int64 {
		hash := (id ^ id>>32) & math.MaxUint32
		return (hash ^ hash>>16) % slots
	}
	return slices.SortedStableFunc(slices.Values(ms), func(a, b Member) int { return cmp.Compare(slot(a.ID), slot(b.ID)) })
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
