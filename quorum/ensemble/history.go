package ensemble

import "math/rand/v2"

// HistoryID tells one history of transactions from another, though both may use
// the same epochs and zxids. It is 0 where a disk or a peer has none, as Apache's never do.
type HistoryID uint64

// confirmed is the bit that makes an id final. An id that is made for an existing history
// lacks it until every voter has that id, as the leader may fail before it has told them all.
const confirmed HistoryID = 1

// NewHistoryID returns a random id that is confirmed.
func NewHistoryID() HistoryID { return HistoryID(rand.Uint64()).Confirmed() }

// Confirmed returns id with the bit set.
func (id HistoryID) Confirmed() HistoryID { return id | confirmed }

// Tentative returns id with the bit clear.
func (id HistoryID) Tentative() HistoryID { return id &^ confirmed }

// IsConfirmed reports whether the bit is set, which it is not in the zero id.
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
