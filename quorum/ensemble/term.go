package ensemble

// Role is what a peer does in a term.
type Role int

// Roles.
const (
	Looking Role = iota // It has no term.
	Following
	Leading
	Observing
)

// Mode returns the role's name in the four-letter words.
func (r Role) Mode() string { return [...]string{"looking", "follower", "leader", "observer"}[r] }

// Request is a client's write on its way from a learner to the leader.
type Request struct {
	Session int64
	Cxid    int32
	Op      int32
	Body    []byte
	Who     []Identity
}

// Identity is something that a client has proved.
type Identity struct{ Scheme, ID string }

// Session is a session and its timeout.
type Session struct {
	ID        int64
	TimeoutMs int32
}

// Term is a peer's time in one role under one leader. Its methods are safe for
// concurrent use, never wait for I/O and never call a [Service]. They keep no
// slice that they are given, and do nothing once the term is over.
type Term interface {
	Role() Role
	Epoch() int64

	// Membership returns the one in force, and whether a change of it is under way.
	Membership() (active Membership, isChanging bool)
	// VerifiesPasswords returns the other members, and whether each of those within
	// reach can resume a session that has a random password.
	VerifiesPasswords() (members []int64, said map[int64]bool)
	// HasQuorum reports whether a leader and its synced followers make a quorum of members.
	HasQuorum(members Members) bool
	// Propose broadcasts a leader's next transaction.
	Propose(zxid int64, data []byte)

	// Forward sends a learner's write to the leader.
	Forward(Request)
	// Sync asks for a call of [Service.Synced], once all that the leader has proposed is
	// applied. With confirm, a quorum must also show that the leader has not been replaced.
	Sync(session int64, confirm bool)
	// Claim asks the leader to move a session here. [Service.Claimed] answers.
	Claim(Session)

	// Flush ends a burst of the calls above.
	Flush()
}

// Service is a server's side of a [Term].
type Service interface {
	// A leader's service takes these three from each learner's link, in that
	// link's order and with no lock of the peer's held. They do not wait for
	// commits, keep no slice that they are given, and may come after Stop.
	Forwarded(from int64, requests []Request)
	Claim(from int64, s Session) (open bool)
	Heard([]Session)

	// TakeHeard returns the sessions that a learner has heard from since the last
	// call. It is quick and never calls the peer, so it can be called under any lock.
	TakeHeard() []Session

	// The rest are called like a [Replica]'s methods, and so after Apply has had
	// all that the leader committed before its answer.

	// Synced answers the oldest [Term.Sync].
	Synced()
	// Claimed answers the oldest [Term.Claim].
	Claimed(session int64, open bool)
	// Ship says whether this peer is now the one that ships to the bucket. Until
	// the first call, it is not.
	Ship(bool)
	// Stop ends the term.
	Stop()
}
