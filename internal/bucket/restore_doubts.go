package bucket

import (
	"context"
	"errors"
	"fmt"
	"slices"
)

// This file names the other points that a time could have been copied from.

// Doubts returns a note for each such point, given the point of t that a target has led to.
func (b *Bucket) Doubts(ctx context.Context, t Timeline, target Target, point Point) ([]string, error) {
	notes, err := target.DoubtsInLog(point, func(from Zxid, h LogHandler) error { return b.ReadLog(ctx, t, Target{Zxid: from}, h) })
	if err != nil || target.Time.IsZero() || t.Timeline == 1 {
		return notes, err
	}
	rival, err := b.rivalTimeline(ctx, t, target)
	if rival != "" {
		notes = append(notes, rival)
	}
	return notes, err
}

// DoubtsInLog is [Bucket.Doubts] within one history, wherever its log is kept.
func (t Target) DoubtsInLog(point Point, readLog func(from Zxid, h LogHandler) error) ([]string, error) {
	if t.Time.IsZero() || t.Time.UnixMilli() != point.Time.UnixMilli() {
		return nil, nil
	}
	before := recordFinder{want: int64(point.Zxid - 1)}
	if err := readLog(point.Zxid-1, &before); err != nil || before.found == nil || !before.found.Time().Equal(point.Time) {
		return nil, err
	}
	return []string{fmt.Sprintf("%s was made in the same millisecond as %s, which is the last; to stop sooner, give a zxid", point.Zxid-1, point.Zxid)}, nil
}

// rivalTimeline looks at the last earlier timeline that had writes, whose servers may have gone on after the fork.
func (b *Bucket) rivalTimeline(ctx context.Context, chosen Timeline, target Target) (note string, err error) {
	all, err := b.Timelines(ctx)
	if err != nil {
		return "", err
	}
	for _, t := range slices.Backward(all) {
		if t.Timeline >= chosen.Timeline {
			continue
		}
		plan, err := b.PlanRestore(ctx, t, target)
		switch {
		case errors.Is(err, ErrNoPoint) || errors.Is(err, ErrDamaged): // It has no such point to offer.
			return "", nil
		case err != nil:
			return "", err
		case plan.Tip == t.Base:
		case plan.Point.Zxid < plan.Tip || plan.Point.Time.UnixMilli() == target.Time.UnixMilli():
			return fmt.Sprintf("timeline %d still took writes then, and had come to %s; for that history, give its zxid", t.Timeline, plan.Point.Zxid), nil
		default:
			return "", nil
		}
	}
	return "", nil
}
