package bucket

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/objectstore"
)

// This file finds a follower's next objects, at a cost that does not grow with the history.

// listSettled reads the owners after the objects. What was listed before any notice was given is
// in the bucket to stay, by the rule that the owner itself goes by.
func (f *Follower) listSettled(ctx context.Context, list func(context.Context) (listing, error)) error {
	for {
		l, err := list(ctx)
		if err != nil {
			return err
		}
		hasChanged, err := f.checkHead(ctx)
		if err != nil {
			return err
		}
		if list = f.listAll; !hasChanged {
			isSettled := f.head.Timeline.ID == f.view.timeline.ID && !f.head.hasNotice() && !f.lacksClaim
			f.view.listed, f.view.usable = l, l.without(func(o objectInfo) bool {
				isVouched := f.head.hasEnded(o.writer) || o.last <= int64(max(f.head.Zxid, f.view.timeline.Base))
				return f.view.unusable[o.key] != nil || !isSettled && !isVouched
			})
			return nil
		}
	}
}

// listAll gives damaged objects another chance, since the owner may have mended them.
func (f *Follower) listAll(ctx context.Context) (listing, error) {
	f.view.unusable = map[string]error{}
	return f.listAfter(ctx, "", folder(f.view.timeline.Timeline))
}

// listTail lists the one folder in which the owner's next upload will appear. No merge takes the newest
// segment, so this shows something whenever the log has gone on.
func (f *Follower) listTail(ctx context.Context, withSnapshots bool) (listing, error) {
	n := f.Timeline.Timeline
	folders := []string{logFolder(n)}
	if f.head.Slot != 0 {
		folders[0] = slotFolder(n)
	}
	if withSnapshots {
		folders = append(folders, snapshotFolder(n))
	}
	return f.listAfter(ctx, fmt.Sprintf("%016x", int64(f.Zxid)), folders...)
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
	if s := slotsByWriter(id.Timeline, objects)[beat.Writer]; name != "" && len(s) > 0 && s[0].after == int64(f.Zxid) {
		beat.Slot = max(beat.Slot, s[0].slot)
	}
	return f.bucket.newListing(ctx, id, beat, objects)
}

// checkHead takes one read while the owner stays, and reports whether that has changed.
func (f *Follower) checkHead(ctx context.Context) (hasChanged bool, err error) {
	isDue := elapsedSince(f.headRead) >= min(f.heartbeat, f.head.interval(f.heartbeat))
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
	if f.lacksClaim = isEarlier || h.Timeline.ID == old.Timeline.ID && h.Claim == 0 && old.Claim != 0; f.lacksClaim {
		return false, nil
	}
	if f.head, f.headRead = h, asked; !h.Time.Equal(old.Time) {
		f.beatSeen = time.Now()
	}
	return h.Timeline.ID != old.Timeline.ID || h.Writer != old.Writer, nil
}

// stall is a run of polls that knew of later transactions, and could not reach them. The
// object that leads on may be a merged one, which only a listing of the whole timeline shows.
type stall struct{ since, listed time.Time }

// note returns how long the stall has lasted.
func (s *stall) note() time.Duration {
	if s.since.IsZero() {
		s.since, s.listed = time.Now(), time.Now()
	}
	return time.Since(s.since)
}

// isListingDue is true at once, and then ever more seldom.
func (s *stall) isListingDue(longest time.Duration) bool {
	isDue := !s.since.IsZero() && time.Since(s.listed) >= min(s.listed.Sub(s.since), longest)
	if isDue {
		s.listed = time.Now()
	}
	return isDue
}
