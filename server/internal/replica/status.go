package replica

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
)

// Status is how far a replica has come.
type Status struct {
	Timeline int // Zero until a tree has been loaded.
	Zxid     bucket.Zxid
	// AsOf is a time by which all that was committed is in the tree.
	AsOf     time.Time
	HasTree  bool
	IsFrozen bool
	// Err is why the last poll or load fell short, if it did.
	Err error
}

// State returns one word for the status.
func (s Status) State() string {
	switch {
	case s.IsFrozen:
		return "frozen"
	case errors.Is(s.Err, bucket.ErrIncomplete):
		return "incomplete"
	case s.Err != nil:
		return "failing"
	case !s.HasTree:
		return "loading"
	}
	return "following"
}

// Status is safe for concurrent use.
func (r *Replica) Status() Status { return *cmp.Or(r.status.Load(), &Status{}) }

func (r *Replica) publish() {
	at := r.follower.Position
	r.status.Store(&Status{Timeline: at.Timeline.Timeline, Zxid: at.Zxid, AsOf: at.AsOf, HasTree: r.chain != nil, Err: r.failure})
}

// noteOutcome logs the start and the end of a run of failures. Objects that are late are usual in a copy of a bucket.
func (r *Replica) noteOutcome(err error) {
	isFailure := func(err error) bool { return err != nil && !errors.Is(err, bucket.ErrIncomplete) }
	if isFailure(err) && !isFailure(r.failure) {
		r.Log.Warn("cannot follow the bucket, and will keep trying", "bucket", r.Bucket.String(), "error", err)
	} else if isFailure(r.failure) && !isFailure(err) {
		r.Log.Info("following the bucket again", "bucket", r.Bucket.String())
	}
	r.failure = err
}

// explain returns why the replica does not serve.
func (r *Replica) explain() error {
	s := r.Status()
	switch {
	case errors.Is(s.Err, bucket.ErrIncomplete):
		return rules.Waiting(s.Err.Error() + "; check bucket.url, and that all of the bucket has been copied there")
	case s.Err != nil:
		return s.Err
	}
	return rules.Waiting(fmt.Sprintf("this replica is more than bucket.maxStaleness (%v) behind: it is complete only up to %s; "+
		"check that the ensemble ships, that the bucket is copied here and that the clocks agree, or raise that limit",
		r.Config.Bucket.MaxStaleness, s.AsOf.UTC().Truncate(time.Millisecond).Format(time.RFC3339Nano)))
}
