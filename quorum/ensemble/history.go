package ensemble

import "math/rand/v2"

// HistoryID tells one history of transactions from another, though both may use
// the same epochs and zxids. It is 0 where a disk or a peer has none, as Apache's never do.
type HistoryID uint64

// confirmed is the bit of an id that no other can replace. The id of a history that
// is under way lacks it until every voter has that id: its maker may fail before it tells them.
const confirmed HistoryID = 1

// NewHistoryID returns a random id that is confirmed.
func NewHistoryID() HistoryID { return HistoryID(rand.Uint64()).Confirmed() }

// Confirmed returns id as it is once it has been confirmed.
func (id HistoryID) Confirmed() HistoryID { return id | confirmed }

// Tentative returns id as it is before that.
func (id HistoryID) Tentative() HistoryID { return id &^ confirmed }

// IsConfirmed is false of 0 too.
func (id HistoryID) IsConfirmed() bool { return id&confirmed != 0 }

// Excludes reports whether the two ids are known to name different histories.
func (id HistoryID) Excludes(other HistoryID) bool {
	return id.IsConfirmed() && other.IsConfirmed() && id != other
}

// Relation is what a learner knows of its own history and the leader's.
type Relation int

const (
	// Unknown means that nothing has shown whether they are one history.
	Unknown Relation = iota
	// Related histories have the same id.
	Related
	// Diverged means that the leader lacks a committed transaction, or has another under its zxid.
	Diverged
)
