// Package ensemble says who the members of an ensemble are, and holds the
// contract between a server and its quorum peer.
package ensemble

import (
	"fmt"
	"net"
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
	for _, m := range ms {
		role := "participant"
		if m.Observer {
			role = "observer"
		}
		fmt.Fprintf(&b, "server.%d=%s:%d:%s", m.ID, m.QuorumAddr(), m.ElectionPort, role)
		if m.ClientPort != 0 {
			b.WriteString(";" + net.JoinHostPort(m.ClientHost, strconv.Itoa(m.ClientPort)))
		}
		b.WriteString("\n")
	}
	return b.String() + "version=0" // Only a reconfig moves the version.
}
