package bucket

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/paddock-zk/paddock/objectstore"
)

// The bounds of a [History], and so of what it costs to read one.
const (
	historyTimelines = 8
	historySnapshots = 24
)

// History is the last eight timelines, oldest first.
type History []TimelineStatus

// TimelineStatus is the [Status] of any timeline.
type TimelineStatus struct {
	Status
	// NewestSnapshots holds up to 24, oldest first.
	NewestSnapshots []Point

	listing listing
}

// History describes the bucket, or returns [ErrNoTimeline]. Known is an earlier result,
// or nil. The labels that it covers are not read again.
func (b *Bucket) History(ctx context.Context, known History) (History, error) {
	latest, err := b.Latest(ctx)
	if err != nil {
		return nil, err
	}
	retired, err := b.IsRetired(ctx)
	if err != nil {
		return nil, err
	}
	timelines, err := b.timelinesBetween(ctx, latest.Timeline-historyTimelines+1, latest, isUnusable)
	if err != nil {
		return nil, err
	}
	history := make(History, len(timelines))
	group, ctx := errgroup.WithContext(ctx)
	for i, t := range timelines {
		s := &history[i]
		s.Status = Status{Bucket: b.String(), Timeline: t, Retired: retired}
		group.Go(func() error { return b.describeTimeline(ctx, s, known.of(t)) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return history, nil
}

func (h History) of(t Timeline) TimelineStatus {
	for _, s := range h {
		if s.Timeline.Identity == t.Identity {
			return s
		}
	}
	return TimelineStatus{}
}

func (b *Bucket) describeTimeline(ctx context.Context, s *TimelineStatus, known TimelineStatus) (err error) {
	if s.Heartbeat, err = b.Heartbeat(ctx, s.Timeline); err != nil {
		return err
	}
	return b.onListing(ctx, s.Timeline, s.Heartbeat, func(l listing) error {
		if known.Restorable != nil && s.Heartbeat.Zxid == known.Heartbeat.Zxid &&
			slices.Equal(l.snapshots, known.listing.snapshots) && slices.Equal(l.segments, known.listing.segments) {
			known.Heartbeat, known.Retired = s.Heartbeat, s.Retired
			*s = known
			return nil
		}
		s.listing = l
		if err := b.describe(ctx, &s.Status, l); err != nil {
			return err
		}
		s.NewestSnapshots, err = b.newestSnapshots(ctx, s.Timeline, l, known.NewestSnapshots)
		return err
	})
}

func (b *Bucket) newestSnapshots(ctx context.Context, t Timeline, l listing, known []Point) (points []Point, err error) {
	newest := l.snapshots[max(0, len(l.snapshots)-historySnapshots):]
	points = make([]Point, len(newest))
	for i, o := range newest {
		if at := slices.IndexFunc(known, func(k Point) bool { return k.Zxid == Zxid(o.last) }); at >= 0 {
			points[i] = known[at]
		} else if points[i], err = b.point(ctx, t, o); err != nil {
			return nil, err
		}
	}
	return points, nil
}

// onListing lists again if read misses an object: a live shipper deletes the segments that it has merged.
func (b *Bucket) onListing(ctx context.Context, t Timeline, beat Heartbeat, read func(listing) error) error {
	for attempts := 3; ; attempts-- {
		l, err := b.list(ctx, t.Identity, beat)
		if err == nil {
			err = read(l)
		}
		if attempts == 0 || !errors.Is(err, objectstore.ErrNotFound) {
			return err
		}
	}
}
