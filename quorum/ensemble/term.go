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

const (
	// AnyVoter stands for whichever follower is fittest to lead.
	AnyVoter int64 = -1
	// Draining is the priority of a member that is handed no lead, and passes on any that it wins.
	Draining int32 = -1
)

// Request is a client's write on its way from a learner to the leader.
type Request struct {
	Session int64
	Cxid    int32
	Op      int32
	Body    []byte
	Who     []Identity
}

// Origin is the path by which a request has reached the leader. Only on one path do requests keep their order.
type Origin struct {
	Server int64
	Link   int64 // The leader numbers its links upwards from 1.
	Relay  int64 // An observer master's number for the observer's link. It is 0 for the server's own clients.
	Newest int64 // The leader's newest link when the request came.
}

// Succeeds reports whether o is the path earlier, or what became of it when its server dialled again since.
// A link that was open already is another observer's with the same id, or shows that the earlier request had lingered.
func (o Origin) Succeeds(earlier Origin) bool {
	return o.Server == earlier.Server && o.Relay == earlier.Relay && (o.Link == earlier.Link || o.Link > earlier.Newest)
}

// Identity is something that a client has proved.
type Identity struct{ Scheme, ID string }

// Session is a session and its timeout.
type Session struct {
	ID        int64
	TimeoutMs int32
}

// Abilities are what Apache or earlier releases lack.
type Abilities struct {
	VerifiesPasswords bool // It can resume a session that has a random password.
	RunsExtensions    bool // As the leader, it takes ClickHouse Keeper's opcodes.
	HandsOver         bool // As the leader, it logs each move of a session, and can pass the lead on.
	// TakesAuthors is false only of the first release, which would count an author's trailer in a
	// transaction's fingerprint, and so take the bucket's history for another.
	TakesAuthors bool
}

// Term is a peer's time in one role under one leader. Its methods are safe for
// concurrent use, never wait for I/O and never call a [Service]. They keep no
// slice that they are given, and do nothing once the term is over.
type Term interface {
	// Log is the replicated log: a leader's Append proposes the entry to its
	// followers. In any role, Flush ends a burst of this interface's calls.
	Log

	Role() Role
	Epoch() int64

	// Membership returns the one in force, and whether a change of it is under way.
	Membership() (active Membership, isChanging bool)
	// Abilities returns the other members, and what each of those within reach can do.
	Abilities() (members []int64, said map[int64]Abilities)
	// LeaderRunsExtensions reports whether [Term.Forward] may be given Keeper's opcodes.
	LeaderRunsExtensions() bool
	// LeaderHandsOver is [Abilities.HandsOver], of the leader.
	LeaderHandsOver() bool
	// HasQuorum reports whether a leader and its synced followers make a quorum of members.
	HasQuorum(members Members) bool

	// Gate returns nil unless the peer leads.
	Gate() Gate

	// Forward sends copies of a learner's writes to the leader.
	Forward(...Request)
	// Sync asks for a call of [Service.Synced], once all that the leader has proposed is
	// applied. With confirm, a quorum must also show that the leader has not been replaced.
	Sync(session int64, confirm bool)
	// Revalidate asks the leader to move a session here. [LearnerService.Revalidated] answers.
	Revalidate(Session)
}

// Gate lets a leader's server make commits wait for more than a quorum. Its methods are like a [Term]'s.
type Gate interface {
	// Hold makes every later commit wait for Release. OnLogged is told how far a quorum has logged, perhaps
	// under the peer's lock, and must not wait. If Hold is called from [Replica.Serve], no learner
	// serves before the first Release. It returns how far commits have gone without it.
	Hold(onLogged func(zxid int64)) (committed int64)
	// Release lets the commits up to a zxid go on.
	Release(zxid int64)
	// Resign ends the term, and gives the others the time to elect one of themselves.
	Resign(cause error)
}

// Service serves clients for one [Term]. Apply and Synced are called like a
// [Replica]'s methods, so Synced comes after Apply has had all that the sync waits for.
type Service interface {
	// Apply takes the place of [Replica.Apply] while the term lasts.
	Apply([]Entry) error
	// Synced answers the oldest [Term.Sync].
	Synced()
}

// LeaderService is a leader's [Service]. Its own methods are called with no lock of the peer's
// held: Forwarded and Revalidate in each link's order, and Touch beside them. They do not wait
// for commits, and may come after the term has ended. They keep no slice that they are given but a
// request's Body, which like an [Entry]'s Data never changes.
type LeaderService interface {
	Service
	// Forwarded proposes the writes of a learner's clients.
	Forwarded(from Origin, requests []Request)
	// Revalidate moves a session to a learner, if it is open and the service has not stopped.
	Revalidate(from Origin, s Session) (isOpen, hasMoved bool)
	// Touch renews sessions that a learner has heard from. It runs on the link's reader, so it must wait for no request.
	Touch([]Session)
}

// LearnerService is the [Service] of a follower or an observer.
type LearnerService interface {
	Service
	// Revalidated answers the oldest [Term.Revalidate]. It is called like Synced.
	Revalidated(session int64, open bool)
	// TakeTouched returns the sessions that have been heard from since the last
	// call. It is quick and never calls the peer, so it can be called under any lock.
	TakeTouched() []Session
}
