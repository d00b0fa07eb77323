// Package ensemble says who the members of an ensemble are and which of them make a
// quorum, reads and writes their server lines, and holds the contract between a
// server and its quorum peer. It does no I/O.
package ensemble

import (
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/vnet"
)

// Config is what one peer knows of its ensemble.
type Config struct {
	ID int64
	// Members has this peer among them, unless a reconfig has left it out.
	Members Members
	Version int64
	// Next is a membership that has been proposed, and may have been committed.
	Next Membership
	// Reconfigurable lets the membership change. With AllowsOneVoter, it may change to a single voter.
	Reconfigurable bool
	AllowsOneVoter bool

	Tick                 time.Duration
	InitLimit, SyncLimit int           // In ticks.
	DialTimeout          time.Duration // For an election connection.
	BindTries            int           // How often a start tries to bind an address that is missing; 0 is no limit.
	ListenOnAllIPs       bool
	ObserverMasterPort   int  // Where followers serve observers, or 0.
	MultiAddress         bool // A member may be given several addresses.
	LeaderServes         bool
	Priority             int32         // A leader makes way for a follower whose priority is higher.
	DrainTime            time.Duration // Over which a stop ends its connections; 0 ends them at once, with no hand-over.
	ObserverSyncs        bool          // An observer's log is synced before it counts.

	// EpochLength, unless 0, ends each epoch after fewer zxids than the counter holds.
	EpochLength uint32

	Network vnet.Network
	TLS     TLS  // Nil for plain text alone.
	SASL    SASL // Nil if peers do not log in.
	// PeersAuthenticate is true if no caller gets in without a certificate or a login.
	PeersAuthenticate bool
}

// Membership returns the membership in force.
func (c *Config) Membership() Membership { return Membership{c.Members, c.Version} }

// Self returns this peer's own line. One that has none follows the leader, and has no vote.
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
	Others                   []Address // The addresses after that first one.
	Observer                 bool
	ClientHost               string
	ClientPort               int // 0 if the line has none.

	Grouped       bool
	Group, Weight int64
}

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

// CanLead reports whether id is a voter whose vote has weight.
func (ms Members) CanLead(id int64) bool {
	m, ok := ms.Find(id)
	return ok && !m.Observer && (!m.Grouped || m.Weight > 0)
}

// HasGroups reports whether quorums go by groups and weights.
func (ms Members) HasGroups() bool {
	return slices.ContainsFunc(ms, func(m Member) bool { return m.Grouped })
}

// IsQuorum reports whether the voters for which has is true make a quorum: most
// of them or, with groups, most of the weight in most of the groups that have any.
func (ms Members) IsQuorum(has func(id int64) bool) bool {
	margin := 0
	for i := range ms {
		switch m := &ms[i]; {
		case !m.Grouped:
			if !m.Observer {
				margin += side(has(m.ID))
			}
		case slices.IndexFunc(ms, m.sharesGroup) == i:
			if present, total := ms.weigh(m, has); total > 0 {
				margin += side(present > total/2)
			}
		}
	}
	return margin > 0
}

func side(isFor bool) int {
	if isFor {
		return 1
	}
	return -1
}

func (m *Member) sharesGroup(other Member) bool { return other.Grouped && other.Group == m.Group }

// weigh sums a member's group. As in Apache, an observer in it adds to the total.
func (ms Members) weigh(member *Member, has func(id int64) bool) (present, total int64) {
	for _, m := range ms {
		if member.sharesGroup(m) {
			total += m.Weight
			if !m.Observer && has(m.ID) {
				present += m.Weight
			}
		}
	}
	return present, total
}
