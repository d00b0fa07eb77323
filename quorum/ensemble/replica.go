package ensemble

import (
	"bufio"
	"errors"
	"io"
	"time"
)

// Entry is a transaction as the protocol sees it. Data never changes, so the
// log, the links and the tree can share it.
type Entry struct {
	Zxid int64
	Data []byte
}

// Stored is what a peer's disk holds when it starts.
type Stored struct {
	AcceptedEpoch, CurrentEpoch int64
	// Recent is the end of the log, and Base the zxid before it. The replica has
	// applied all of it, though its last entries may never have been committed.
	Base   int64
	Recent []Entry
	// BaseData is the transaction at Base, or nil.
	BaseData []byte
	// Committed is a zxid up to which the history is known to be committed. It may lag.
	Committed int64
	// Shipped is how far the bucket held this history before the peer heard any vote. A quorum
	// that elects it with less has had its disks wound back, so it gives up its vote instead.
	Shipped   int64
	HistoryID HistoryID

	Trust   Trust
	Lineage Lineage
	// Preloads keeps the peer from joining a leader as a non-voter until it is
	// released, so that its server can first fill the disk from a bucket.
	Preloads bool
	// IsForking is true if this server may have created a timeline, and has yet to find out. Until
	// then it confirms no other's claim, or it could go on to found a timeline that has been replaced.
	IsForking bool
}

// Snapshot is a replica's state at one zxid.
type Snapshot struct {
	Zxid int64
	// Write writes the stream that follows a SNAP packet, up to its signature.
	// Any goroutine may call it.
	Write func(io.Writer) error
}

// Log is a transaction log. Neither method waits, or calls back: whoever appends
// is told later how far the log is durable.
type Log interface {
	// Append copies the next entries. One call for many is much the quicker, as each takes locks.
	Append(...Entry)
	// Flush ends a burst of appends.
	Flush()
}

// Replica is a peer's copy of the replicated state. Except for Reconfig, FindDiff
// and NewSpool, its methods are called in order on one goroutine, with no lock of the peer's
// held. They return once their work is done, and an error stops the peer.
type Replica interface {
	// SetEpochs stores both epochs durably.
	SetEpochs(accepted, current int64) error
	// SetTrust durably marks the disk as Recovering, or as Intact.
	SetTrust(Trust) error
	// SetHistoryID stores the id durably.
	SetHistoryID(HistoryID) error
	// SetMembers durably stores the membership, and the one that is pending, if any is.
	SetMembers(active, next Membership) error
	// Reconfig returns the membership that a transaction proposes, or "". It
	// changes nothing, and any goroutine may call it, under any lock.
	Reconfig(txn []byte) string
	// Apply applies the next committed entries between terms. They are durable in the log.
	Apply([]Entry) error
	// Replay is Apply for entries that may never commit, as a restart applies them.
	Replay([]Entry) error
	// Truncate durably drops what follows zxid from the log and, if need be,
	// from the state. It is called only between terms, with the log idle, and
	// never with a zxid before [Stored.Base] or an installed snapshot.
	Truncate(zxid int64) error
	// Freeze returns the state as of the last entry applied.
	Freeze() Snapshot
	// FindDiff looks in the log's files and the bucket for what a learner lacks whose log ends at theirs.
	// Its error says why they cannot give all of that up to upTo, which has been applied, in less than
	// a fraction of a snapshot's size. It changes nothing, and any goroutine may call it.
	FindDiff(theirs, upTo int64, fraction float64) (Diff, error)
	// NewSpool returns an empty spool. It does no I/O, and any goroutine may call it, under any lock.
	NewSpool() Spool
	// Serve begins a term, once all history before it has been applied. It returns a
	// [LeaderService] or a [LearnerService], according to the term's role.
	Serve(Term) Service
	// SetShipping says whether this peer is now the one that ships to the bucket.
	// When a term begins, it is not.
	SetShipping(bool)
	// EndTerm follows the last call of the term's service. Silence is how long the peer
	// had been out of touch by the end: with its leader, or as the leader with a quorum.
	EndTerm(silence time.Duration)
}

// ErrLongDiff is the error of a [Replica.FindDiff] that has passed its fraction.
var ErrLongDiff = errors.New("a snapshot costs less than the transactions that it lacks")

// Diff is an end of the history, on disk.
type Diff struct {
	// Base is the last zxid at or before the learner's, and BaseData its transaction, or nil.
	Base     int64
	BaseData []byte
	// Read visits the entries after Base, up to one that has been applied. Their Data lasts
	// only for the visit. It fails unless it has visited them all. Any goroutine may call it, once.
	Read func(upTo int64, visit func(Entry) error) error
}

// Spool keeps on disk what one link brings a learner that catches up, until that is whole. Only
// Install changes the replica, and the others' errors end only the link. It is safe for concurrent use.
type Spool interface {
	// ReadSnapshot takes what [Snapshot.Write] wrote, and reads no further.
	ReadSnapshot(r *bufio.Reader, zxid int64) error
	// Append adds entries, before the first Take.
	Append([]Entry) error
	// Take removes the oldest entries, until they pass maxBytes or none is left.
	Take(maxBytes int) ([]Entry, error)
	// Install applies the spool's entries to its snapshot, and after them then, which makes a fuzzy
	// snapshot exact. It durably puts the result in place of the replica's state and log, and makes
	// its history's id tentative. It sets the old files aside if the snapshot may lack committed
	// writes of theirs. It is called like [Replica.Truncate], but see [ErrNotInstalled].
	Install(then []Entry, known Relation) error
	// Close frees the space, once a call that is under way has returned. Later calls fail.
	Close()
}

// ErrNotInstalled marks an error of [Spool.Install] that has left the replica as it was, so that the peer can go on.
var ErrNotInstalled = errors.New("the leader's snapshot was not installed")
