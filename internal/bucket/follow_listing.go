package bucket

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/paddock-zk/paddock/objectstore"
)

// This file finds a follower's next objects, at a cost that does not grow with the history.

// These are spans of zxids.
const (
	// recentHistory holds nearly any merge that takes a segment from under a follower.
	recentHistory Zxid = 1 << 20
	allHistory    Zxid = math.MaxInt64
)

type lister func(context.Context) (listing, error)

// listSettled reads the owners after the objects. What was listed before any notice was given is
// in the bucket to stay, by the rule that the owner itself goes by.
func (f *Follower) listSettled(ctx context.Context, isExact bool, list lister) error {
	for {
		l, err := list(ctx)
		if err != nil {
			return err
		}
		hasChanged, err := f.checkHead(ctx, isExact)
		if err != nil {
			return err
		}
		if !hasChanged {
			isSettled := f.head.Timeline.ID == f.view.timeline.ID && !f.head.hasNotice() && !f.lacksClaim
			f.view.listed, f.view.usable = l, l.without(func(o objectInfo) bool {
				isVouched := f.head.hasEnded(o.writer) || o.last <= int64(max(f.head.Zxid, f.view.timeline.Base))
				return f.view.unusable[o.key] != nil || !isSettled && !isVouched
			})
			return nil
		}
	}
}

// listWithin lists the objects that begin within a span before the follower's zxid, or after it.
// It gives damaged ones another chance, since the owner may have mended them.
func (f *Follower) listWithin(span Zxid) lister {
	return func(ctx context.Context) (listing, error) {
		n := f.view.timeline.Timeline
		if f.view.unusable = map[string]error{}; span >= f.Zxid {
			return f.listAfter(ctx, "", folder(n))
		}
		return f.listAfter(ctx, fmt.Sprintf("%016x", int64(f.Zxid-span)), logFolder(n), slotFolder(n), snapshotFolder(n))
	}
}

// listTail lists the one folder in which the owner's next upload will appear. No merge takes the newest
// segment, so this shows something whenever the log has gone on.
func (f *Follower) listTail(withSnapshots bool) lister {
	return func(ctx context.Context) (listing, error) {
		n := f.Timeline.Timeline
		folders := []string{logFolder(n)}
		if f.head.Slot != 0 {
			folders[0] = slotFolder(n)
		}
		if withSnapshots {
			folders = append(folders, snapshotFolder(n))
		}
		return f.listAfter(ctx, f.mark, folders...)
	}
}

func (f *Follower) listAfter(ctx context.Context, name string, folders ...string) (listing, error) {
	id, beat := f.view.timeline.Identity, f.head.Heartbeat
	if f.head.Timeline.ID != id.ID {
		return listing{}, nil
	}
	var objects []objectstore.Object
	for _, folder := range folders {
		found, err := f.bucket.store.ListAfter(ctx, folder, folder+name)
		if err != nil {
			return listing{}, err
		}
		objects = append(objects, found...)
	}
	// The slots that have been passed on are not listed, and must not be taken for a hole.
	for _, o := range slotsByWriter(id.Timeline, objects)[beat.Writer] {
		if o.after <= int64(f.Zxid) {
			beat.Slot = max(beat.Slot, o.slot)
		}
	}
	return f.bucket.newListing(ctx, id, beat, objects)
}

// checkHead takes one read while the owner stays, and reports whether that has changed. With isExact,
// it does not count on a notice, which a copy may have yet to get, and an emptied bucket never does.
func (f *Follower) checkHead(ctx context.Context, isExact bool) (hasChanged bool, err error) {
	isDue := isExact || f.lacksClaim || elapsedSince(f.headRead) >= min(f.heartbeat, f.head.interval(f.heartbeat))
	if !isDue && f.head.Claim != 0 && !f.head.hasNotice() {
		body, err := f.bucket.store.Get(ctx, ownerKey(f.head.Claim+1))
		if errors.Is(err, objectstore.ErrNotFound) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		body.Close()
	}
	return f.readHead(ctx)
}

// readHead keeps the head that it has if a copy of the bucket has lost that claim before it has the next.
func (f *Follower) readHead(ctx context.Context) (hasChanged bool, err error) {
	asked, old := time.Now(), f.head
	h, err := f.bucket.head(ctx)
	if errors.Is(err, ErrNoTimeline) {
		return false, fmt.Errorf("%w: %w", ErrIncomplete, err)
	} else if err != nil {
		return false, err
	}
	isEarlier := h.Timeline.Cluster == old.Timeline.Cluster && h.Timeline.Timeline < old.Timeline.Timeline
	if h.Timeline.ID == old.Timeline.ID {
		isEarlier = old.Claim != 0 && (h.Claim == 0 || old.hasEnded(h.Writer))
	}
	if f.lacksClaim = isEarlier; f.lacksClaim {
		return false, nil
	}
	if h.Timeline.ID == f.Timeline.ID && h.Writer != old.Writer && !f.isInheritedBy(h.Heartbeat) {
		f.isInDoubt = true
	}
	if f.head, f.headRead = h, asked; !h.Time.Equal(old.Time) {
		f.beatSeen = time.Now()
	}
	return h.Timeline.ID != old.Timeline.ID || h.Writer != old.Writer, nil
}

// isInheritedBy reports whether the owner after f.head is sure to have all that was passed on.
func (f *Follower) isInheritedBy(next Heartbeat) bool {
	old := f.head
	isShipped := f.Zxid <= f.Timeline.Base || f.writer == next.Writer || f.Zxid <= next.Ends[f.writer]
	// A successor goes on from the heartbeat, whatever has become of the objects.
	isOwed := next.hasEnded(old.Writer) && f.Zxid <= min(old.Zxid, next.Zxid)
	isSameServer := next.Server.Instance != "" && next.Server.Instance == old.Server.Instance && next.Server.Epoch == old.Server.Epoch
	// It may have claimed another's objects, and lost them before it had caught up.
	hadReached := f.writer == old.Writer || f.Zxid <= old.Zxid
	return isShipped || isOwed || isSameServer && hadReached
}

// stall is a run of polls that knew of later transactions, and could not reach them. The
// object that leads on may be a merged one, which begins further back than a poll looks.
type stall struct{ since, listed time.Time }

func (s *stall) hasLasted(d time.Duration) bool { return time.Since(s.since) > d }

// isListingDue is true at once, and then ever more seldom.
func (s *stall) isListingDue(longest time.Duration) bool {
	if s.since.IsZero() {
		s.since, s.listed = time.Now(), time.Now()
	}
	isDue := time.Since(s.listed) >= min(s.listed.Sub(s.since), longest)
	if isDue {
		s.listed = time.Now()
	}
	return isDue
}
