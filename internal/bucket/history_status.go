package bucket

import (
	"cmp"
	"context"
)

// Status describes the newest timeline, from its listing and labels.
type Status struct {
	Bucket    string    `json:"bucket"`
	Timeline  Timeline  `json:"timeline"`
	Heartbeat Heartbeat `json:"heartbeat"`
	// Tip is the last transaction in the bucket.
	Tip Point `json:"tip"`
	// Restorable lists the stretches of history that have no gap, oldest first.
	Restorable []Range `json:"restorable"`
	// Complete is true if the last stretch reaches the tip and the heartbeat.
	Complete  bool  `json:"complete"`
	Retired   bool  `json:"retired"`
	Snapshots int   `json:"snapshots"`
	Segments  int   `json:"segments"`
	Bytes     int64 `json:"bytes"`
}

// Range runs from a snapshot to the furthest transaction that follows from it.
type Range struct {
	From Point `json:"from"`
	To   Point `json:"to"`
}

// Status describes the bucket, or returns [ErrNoTimeline].
func (b *Bucket) Status(ctx context.Context) (s Status, err error) {
	s.Bucket = b.String()
	if s.Timeline, s.Heartbeat, err = b.Head(ctx); err != nil {
		return s, err
	}
	if s.Retired, err = b.IsRetired(ctx); err != nil {
		return s, err
	}
	err = b.onListing(ctx, s.Timeline, s.Heartbeat, func(l listing) error { return b.describe(ctx, &s, l) })
	return s, err
}

func (b *Bucket) describe(ctx context.Context, s *Status, l listing) (err error) {
	s.Snapshots, s.Segments, s.Restorable = len(l.snapshots), len(l.segments), []Range{}
	s.Bytes = totalSize(l.snapshots) + totalSize(l.segments)
	reached := int64(-1)
	for _, base := range l.snapshots {
		if base.last <= reached {
			continue
		}
		route := l.route(base)
		from, fromErr := b.point(ctx, s.Timeline, base)
		to, toErr := b.point(ctx, s.Timeline, route[len(route)-1])
		if err := cmp.Or(fromErr, toErr); err != nil {
			return err
		}
		s.Restorable, reached = append(s.Restorable, Range{from, to}), int64(to.Zxid)
	}
	if tip := l.tip(); tip.key != "" {
		s.Tip, err = b.point(ctx, s.Timeline, tip)
	}
	s.Complete = reached >= int64(max(s.Tip.Zxid, s.Heartbeat.Zxid))
	return err
}
