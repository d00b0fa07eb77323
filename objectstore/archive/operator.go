package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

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
	now := time.Now().UTC()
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
