package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/clock"
	"github.com/paddock-zk/paddock/objectstore"
)

// Timelines returns every timeline, oldest first, or [ErrNoTimeline].
func (a *Archive) Timelines(ctx context.Context) ([]Timeline, error) {
	latest, err := a.Latest(ctx)
	if err != nil {
		return nil, err
	}
	var all []Timeline
	for n := 1; n < latest.Timeline; n++ {
		// A prefix that a cluster moved to lacks the timelines from before the move.
		if t, err := a.timeline(ctx, n); err == nil {
			all = append(all, t)
		} else if !errors.Is(err, objectstore.ErrNotFound) {
			return nil, err
		}
	}
	return append(all, latest), nil
}

// CheckNotExpired returns [ErrNoPoint] if a later timeline has replaced t, and
// none of t's history is left.
func (a *Archive) CheckNotExpired(ctx context.Context, t Timeline) error {
	if s, err := a.survey(ctx, t); err != nil || len(s.usable.snapshots)+len(s.usable.segments) > 0 {
		return err
	}
	all, err := a.Timelines(ctx)
	if err != nil {
		return err
	}
	for _, later := range slices.DeleteFunc(all, func(other Timeline) bool { return other.Timeline <= t.Timeline }) {
		l, err := a.list(ctx, later.Identity)
		if err != nil {
			return err
		}
		if len(l.snapshots) > 0 {
			return fmt.Errorf("%w: all of timeline %d in %s has expired or been lost; the next point is --to-zxid %s, in timeline %d",
				ErrNoPoint, t.Timeline, a, Zxid(l.snapshots[0].last), later.Timeline)
		}
	}
	return nil
}

// Tip returns the last zxid that t is known to have had, even if it is lost.
func (a *Archive) Tip(ctx context.Context, t Timeline) (Zxid, error) {
	s, err := a.survey(ctx, t)
	if err != nil {
		return 0, err
	}
	return Zxid(s.tip), nil
}

// SealBase records that no server writes to t, which ends at its base. Call it
// only for a timeline that an [Operator] has just made.
func (a *Archive) SealBase(ctx context.Context, t Timeline) error {
	now := clock.Now().UTC()
	beat := Heartbeat{Version: formatVersion, Zxid: t.Base, Time: now, Written: now, Sealed: true, Voters: t.Voters}
	if err := a.putRecord(ctx, heartbeatKey(t.Timeline), beat); err != nil {
		return fmt.Errorf("seal timeline %d: %w", t.Timeline, err)
	}
	return nil
}

// CheckEmptyForClone is [Archive.CheckEmpty], but passes over the base of a
// clone that was cut short. No server may: it would start with an empty tree.
func (a *Archive) CheckEmptyForClone(ctx context.Context) error {
	view := *a
	view.store = withoutCloneBases{a.store}
	_, err := view.CheckEmpty(ctx)
	return err
}

type withoutCloneBases struct{ objectstore.Store }

func (s withoutCloneBases) List(ctx context.Context, folder string) ([]objectstore.Object, error) {
	objects, err := s.Store.List(ctx, folder)
	return slices.DeleteFunc(objects, func(object objectstore.Object) bool {
		zxid, _, isSnapshot := parseSnapshotKey(1, object.Key)
		return isSnapshot && uint32(zxid) == 0 // A fork's base opens an epoch.
	}), err
}
