package election

import (
	"time"

	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const (
	// MaxSilence is how long TCP has to notice a peer that has vanished. The protocol has no heartbeat.
	MaxSilence = 10 * time.Second
	// MaxRedial is the longest pause between tries. A connection that outlasts it resets the backoff.
	MaxRedial = time.Second
	minRedial = 20 * time.Millisecond
	// A knock that crosses the peer's dial ends that connection, so each gets time to be answered.
	knockWait = 200 * time.Millisecond
)

// Step is what a [Connection] tells its owner to do next.
type Step int

// Dial, Knock and Accept last until [Connection.End].
const (
	Wait   Step = iota // Ask again at the deadline, or after a call or a change of membership.
	Dial               // Connect to the peer, and carry messages.
	Knock              // Connect, give our id and hang up, so that the peer dials us.
	Accept             // Carry messages on the peer's latest connection.
	Forget             // Drop this Connection: the peer is not listed, and has gone.
)

// Dials reports whether from is the one of two peers whose connection is kept.
func Dials(from, to int64) bool { return from > to }

// Connection makes the decisions about the election connection to one peer, without
// I/O. The real sockets and the simulator's both obey it.
//
// Invariant: two peers share at most one connection, dialled by the higher id. A peer
// calls only when it has no connection, so each call replaces the one that is open.
// A message may be skipped for a newer one, or arrive twice, but while two peers
// stay connected the newest gets through.
//
// The zero value is ready for use.
type Connection struct {
	step       Step // The one under way.
	answer     Step // To the peer's latest call, or Wait once that is answered.
	isOpen     bool
	isRelisted bool
	since      time.Duration // When the connection opened, or the last step ended.
	backoff    time.Duration

	newest []byte
	unsent bool
}

// Next returns the step to begin now or, with Wait, when to ask again. Peer is nil if no membership lists it.
func (c *Connection) Next(now time.Duration, self ensemble.Member, peer *ensemble.Member) (_ Step, deadline time.Duration) {
	if c.step != Wait {
		return Wait, never
	}
	if c.isRelisted {
		c.isRelisted, c.backoff = false, 0
	}
	switch {
	case c.answer != Wait:
		c.step, c.answer = c.answer, Wait
	case peer == nil:
		return Forget, never
	case peer.Observer && !self.Observer: // It calls us. Observers do seek each other, to agree on which one ships.
		return Wait, never
	case now < c.since+c.backoff:
		return Wait, c.since + c.backoff
	case Dials(self.ID, peer.ID):
		c.step = Dial
	default:
		c.step = Knock
	}
	c.backoff = min(max(2*c.backoff, minRedial), MaxRedial)
	return c.step, never
}

// Relisted records a change of membership, which may have given the peer a new address.
func (c *Connection) Relisted() { c.isRelisted = true }

// Called records that the peer has knocked, or else that it has dialled.
func (c *Connection) Called(isKnock bool) {
	c.answer = Accept
	if isKnock {
		c.answer = Dial
	}
}

// IsObsolete reports whether the owner must end the step under way, to answer a call.
// A dial goes on, since it is the answer.
func (c *Connection) IsObsolete() bool {
	return c.answer != Wait && (c.isOpen || c.step == Knock)
}

// Reached records that the peer has picked up, and is about to hear our id.
// A dial thereby answers the knocks that came meanwhile.
func (c *Connection) Reached() {
	if c.step == Dial {
		c.answer = Wait
	}
}

// Knocked records a knock that was delivered, and reports whether the answer is overdue.
func (c *Connection) Knocked() (isOverdue bool) {
	c.backoff = max(c.backoff, knockWait)
	return c.backoff == MaxRedial
}

// Opened records that messages can flow. The newest is sent again, since the last connection may have lost it.
func (c *Connection) Opened(now time.Duration) { c.isOpen, c.since, c.unsent = true, now, true }

// End ends the step, and reports whether it had a connection that lasted.
func (c *Connection) End(now time.Duration) (lasted bool) {
	lasted = c.isOpen && now-c.since > MaxRedial
	if lasted && c.step == Dial {
		c.backoff = 0
	} else if lasted {
		c.backoff = minRedial // The peer is likely dialling already, and a knock would undo that.
	}
	c.step, c.isOpen, c.since = Wait, false, now
	return lasted
}

// Post makes msg the newest message, in place of any that is unsent.
func (c *Connection) Post(msg []byte) { c.newest, c.unsent = msg, true }

// Take returns the message to write to an open connection, or nil.
func (c *Connection) Take() []byte {
	if !c.unsent {
		return nil
	}
	c.unsent = false
	return c.newest
}
