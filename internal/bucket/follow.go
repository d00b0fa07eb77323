package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/wal"
)

// batchBytes is how much of the log a follower passes on at a time.
const batchBytes = 256 << 10

var (
	// ErrMustLoad means that no log leads on from what a [Follower] has passed on.
	ErrMustLoad = errors.New("the tree must be loaded afresh")
	// ErrIncomplete means that a bucket lacks objects which may yet come, as they do to a copy.
	ErrIncomplete = errors.New("the bucket is incomplete")
)

// Follower reads a bucket's newest timeline as it grows, and writes nothing. It passes on only what has
// been verified and is in the bucket to stay. It is used by one goroutine at a time.
type Follower struct {
	bucket    *Bucket
	heartbeat time.Duration
	Position

	view   *timelineView
	writer string // Of the object that Zxid came from.
	// mark is the name of the last segment that has been passed on whole. The next sorts after it, even if the two overlap.
	mark  string
	stall stall
	// badSnapshots are those that the last load could not use. They are no reason for another.
	badSnapshots []objectInfo

	head               head
	headRead, beatSeen time.Time
	lacksClaim         bool // The bucket has lost head's, and has no later one.
	isInDoubt          bool // An owner has come whose history may lack some of what was passed on.
}

// Position is how far a [Follower] has come.
type Position struct {
	Timeline Timeline
	// Branch changes if the timeline may have dropped transactions that were passed on. That takes a bucket
	// that has lost its records, or a copy that shows an upload before the notice that made it void.
	Branch string
	Zxid   Zxid
	// Known is the last zxid that the bucket is known to hold or to be owed.
	Known Zxid
	// AsOf is a time by which all that had been committed has been passed on. It has a monotonic reading.
	AsOf time.Time
}

// Follow returns a follower that has yet to load. It looks for signs of life as often as heartbeat, or as the owner beats.
func (b *Bucket) Follow(heartbeat time.Duration) *Follower {
	return &Follower{bucket: b, heartbeat: heartbeat}
}

// Load restores the newest timeline as far as its objects lead, but to no less than f has passed on of it before.
func (f *Follower) Load(ctx context.Context, into Loader) error {
	if _, err := f.readHead(ctx); err != nil {
		return err
	}
	f.view = &timelineView{bucket: f.bucket, timeline: f.head.Timeline}
	if err := f.listSettled(ctx, false, f.listWithin(allHistory)); err != nil {
		return err
	}
	at := Position{Timeline: f.view.timeline}
	if at.Timeline.ID == f.Timeline.ID {
		if at = f.Position; f.isInDoubt {
			at.Branch = f.head.Writer
		}
	}
	settled := f.view.usable.tip().last
	l := &restorer{timelineView: f.view, into: into}
	var route []objectInfo
	err := f.view.try(ctx, func() error {
		if route = f.view.routeTowards(settled); len(route) == 0 || min(reach(route), settled) < int64(at.Zxid) {
			return errNoRoute
		}
		return l.load(ctx, min(reach(route), settled), RestoreOptions{})
	})
	if errors.Is(err, errNoRoute) {
		return fmt.Errorf("%w: %s has no snapshot and log that reach %s%s", ErrIncomplete, f.view, max(at.Zxid, at.Timeline.Base), causes(f.view.unusable))
	} else if err != nil {
		return err
	}
	f.Position, f.writer, f.isInDoubt = at, route[len(route)-1].writer, false
	f.mark, f.stall = "", stall{}
	f.badSnapshots = f.view.listed.without(func(o objectInfo) bool { return f.view.unusable[o.key] == nil }).snapshots
	if f.Zxid = l.reached.Zxid; len(route) > 1 { // A snapshot is taken later than its state.
		f.vouch(l.reached.Time)
	}
	for _, o := range f.view.listed.segments {
		f.pass(o)
	}
	f.vouch(at.Timeline.Created)
	f.vouchByHeartbeat()
	return nil
}

// Poll passes on what has come since, in batches that are the caller's to keep. With isExact, it also looks where an
// owner seldom puts its newest object. It may return [ErrMustLoad], or [ErrIncomplete] after it has done what it could.
func (f *Follower) Poll(ctx context.Context, isExact bool, apply func([]wal.Record) error) error {
	from := f.Zxid
	isStalled := func() bool { return f.Zxid == from && f.Zxid < f.Known }
	err := f.catchUp(ctx, isExact, f.listTail(isExact), apply)
	if err == nil && isStalled() && f.stall.isListingDue(f.heartbeat) {
		span := recentHistory
		if f.stall.hasLasted(f.heartbeat) {
			span = allHistory
		}
		err = f.catchUp(ctx, false, f.listWithin(span), apply)
	}
	switch next := furthest(f.view.usable.without(func(o objectInfo) bool { return slices.Contains(f.badSnapshots, o) }).snapshots); {
	case err != nil:
		return err
	case f.lacksClaim:
		return fmt.Errorf("%w: %s has lost %s, and has no later claim", ErrIncomplete, f.view, ownerKey(f.head.Claim))
	case !isStalled():
		f.stall = stall{}
		return nil
	case f.stall.hasLasted(f.heartbeat) && next.last > int64(f.Zxid):
		return fmt.Errorf("%w: %s has no log from %s to its snapshot at %s", ErrMustLoad, f.view, f.Zxid, Zxid(next.last))
	}
	return fmt.Errorf("%w: %s goes up to %s, but its log stops at %s%s", ErrIncomplete, f.view, f.Known, f.Zxid, causes(f.view.unusable))
}

// catchUp goes as far as one listing leads.
func (f *Follower) catchUp(ctx context.Context, isExact bool, list lister, apply func([]wal.Record) error) error {
	if err := f.listSettled(ctx, isExact, list); err != nil {
		return err
	}
	if f.head.Timeline.ID != f.Timeline.ID {
		return f.awaitBase(ctx)
	} else if f.isInDoubt {
		return fmt.Errorf("%w: %s has a new owner, who may lack its last transactions before %s", ErrMustLoad, f.view, f.Zxid)
	}
	f.Known = max(f.Zxid, f.head.Zxid, Zxid(f.view.listed.tip().last))
	err := f.advance(ctx, apply)
	f.vouchByHeartbeat()
	return err
}

func (f *Follower) advance(ctx context.Context, apply func([]wal.Record) error) error {
	var refusal error // It must not be taken for damage to the object.
	err := f.view.fetch(ctx, download{
		route: f.view.usable.onward(int64(f.Zxid)), verifiesFirst: true,
		consume: func(o objectInfo, contents io.Reader) error {
			return eachBatch(contents, int64(f.Zxid), o.last, func(batch []wal.Record) error {
				if refusal = apply(batch); refusal == nil {
					last := batch[len(batch)-1]
					f.Zxid, f.writer = Zxid(last.Zxid()), o.writer
					f.pass(o)
					f.vouch(last.Time())
				}
				return refusal
			})
		},
	})
	if bad, ok := errors.AsType[unusableError](err); ok && refusal == nil {
		f.view.unusable[bad.key] = bad.error
		return nil // A merge has taken it, or the owner will mend it.
	}
	return cmp.Or(refusal, err)
}

// eachBatch is [eachRecord] for a visitor that keeps the records.
func eachBatch(segment io.Reader, reached, last int64, visit func([]wal.Record) error) error {
	var batch []wal.Record
	var bytes []byte
	return eachRecord(segment, reached, last, func(record wal.Record) (_ bool, err error) {
		bytes = append(bytes, record...)
		if batch = append(batch, bytes[len(bytes)-len(record):]); len(bytes) >= batchBytes || record.Zxid() >= last {
			err = visit(batch)
			batch, bytes = nil, make([]byte, 0, min(cap(bytes), 2*batchBytes))
		}
		return true, err
	})
}

// awaitBase leaves the old timeline in service until a copy of the bucket has some of the new one.
func (f *Follower) awaitBase(ctx context.Context) error {
	next := f.head.Timeline
	f.Known = max(f.Zxid+1, next.Base)
	l, err := f.bucket.list(ctx, next.Identity, f.head.Heartbeat)
	if err != nil {
		return err
	} else if len(l.snapshots) == 0 {
		return fmt.Errorf("%w: timeline %d in %s has no snapshot", ErrIncomplete, next.Timeline, f.bucket)
	}
	return fmt.Errorf("%w: %s has gone on to timeline %d", ErrMustLoad, f.bucket, next.Timeline)
}

func (f *Follower) pass(segment objectInfo) {
	if segment.last <= int64(f.Zxid) {
		f.mark = max(f.mark, path.Base(segment.key))
	}
}

func (f *Follower) vouchByHeartbeat() {
	if f.Zxid >= f.head.Zxid && f.head.Timeline.ID == f.Timeline.ID {
		f.vouchAt(f.head.Time, f.beatSeen)
	}
}

func (f *Follower) vouch(stamped time.Time) { f.vouchAt(stamped, time.Now()) }

// vouchAt takes a time by the owner's clock. However far that is ahead, the time was before it was seen here.
func (f *Follower) vouchAt(stamped, seen time.Time) {
	at := time.Now().Add(-clock.Since(stamped))
	if at.After(seen) {
		at = seen
	}
	if at.After(f.AsOf) {
		f.AsOf = at
	}
}
