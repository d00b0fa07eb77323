package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/wal"
)

// doubts names the other points that a target's time could have been copied from.
func (s *source) doubts(ctx context.Context) (notes []string, err error) {
	if s.Target.Time.IsZero() {
		return nil, nil
	}
	if s.Target.Time.UnixMilli() == s.Point.Time.UnixMilli() {
		before := twin{of: s.Point}
		if err := s.history.ReadLog(ctx, s.Point.Zxid-1, &before); err != nil {
			return nil, err
		} else if before.zxid != 0 {
			notes = append(notes, fmt.Sprintf("%s was made in the same millisecond as %s, which is the last; to stop sooner, give a zxid", before.zxid, s.Point.Zxid))
		}
	}
	rival, err := s.rivalTimeline(ctx)
	if rival != "" {
		notes = append(notes, rival)
	}
	return notes, err
}

func (s *source) tellDoubts(ctx context.Context) error {
	notes, err := s.doubts(ctx)
	for _, note := range notes {
		fmt.Fprintln(s.Prompt, "Note:", note)
	}
	return err
}

// twin finds whether the transaction before a point shares its time.
type twin struct {
	of   bucket.Point
	zxid bucket.Zxid
}

func (t *twin) Record(record wal.Record) bool {
	if z := bucket.Zxid(record.Zxid()); z < t.of.Zxid && record.Time().Equal(t.of.Time) {
		t.zxid = z
	}
	return false
}

func (*twin) Gap(_, _ bucket.Zxid, _ error) bool { return false }

// rivalTimeline looks at the last earlier timeline that had writes, whose servers may have gone on after the fork.
func (s *source) rivalTimeline(ctx context.Context) (note string, err error) {
	if s.Files != nil || s.Timeline != 0 || s.timeline.Timeline == 1 {
		return "", nil
	}
	all, err := s.From.Timelines(ctx)
	if err != nil {
		return "", err
	}
	for _, t := range slices.Backward(all) {
		if t.Timeline >= s.timeline.Timeline {
			continue
		}
		plan, err := s.From.PlanRestore(ctx, t, s.Target)
		switch {
		case errors.Is(err, bucket.ErrNoPoint) || errors.Is(err, bucket.ErrDamaged): // It has no such point to offer.
			return "", nil
		case err != nil:
			return "", err
		case plan.Tip == t.Base:
		case plan.Point.Zxid < plan.Tip || plan.Point.Time.UnixMilli() == s.Target.Time.UnixMilli():
			return fmt.Sprintf("timeline %d still took writes then, and had come to %s; for that history, give its zxid", t.Timeline, plan.Point.Zxid), nil
		default:
			return "", nil
		}
	}
	return "", nil
}
