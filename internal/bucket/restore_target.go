package bucket

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/base/parse"
)

// Target names a place in a timeline by one of its fields. The zero Target is the tip.
type Target struct {
	// Zxid is a transaction, or the start of an epoch.
	Zxid Zxid
	// Time stands for the last transaction that was made by then.
	Time time.Time
}

// ParseTarget reads a time or a zxid. Digits alone could be either.
func ParseTarget(text string, now time.Time) (Target, error) {
	text = strings.TrimSpace(text)
	if text != "" && strings.Trim(text, "0123456789") == "" {
		z, err := parse.Zxid(text)
		if _, isNoTime := parse.Time(text, now); err != nil && isNoTime == nil {
			err = fmt.Errorf("%w, or @%s if it is a Unix time", err, text)
		}
		return Target{Zxid: Zxid(z)}, err
	}
	if strings.Trim(strings.ToLower(text), "x0123456789abcdef") == "" && text != "" {
		z, err := parse.Zxid(text)
		return Target{Zxid: Zxid(z)}, err
	}
	at, err := parse.Time(text, now)
	if err != nil {
		err = fmt.Errorf("it is no zxid, such as 0x10000002a, and no time: %w", err)
	}
	return Target{Time: at}, err
}

// CheckNotFuture refuses a time that is yet to come, which a plan would take for the tip.
func (t Target) CheckNotFuture() error {
	if t.Time.After(time.Now()) {
		return fmt.Errorf("%s is in the future; check its date and zone", base.FormatTime(t.Time))
	}
	return nil
}

// Locate plans the restore of target, in the timeline that was then in service.
func (b *Bucket) Locate(ctx context.Context, target Target) (t Timeline, plan RestorePlan, err error) {
	if err = target.CheckNotFuture(); err == nil {
		t, err = b.Latest(ctx)
	}
	if err == nil {
		t, err = b.TimelineAt(ctx, t, target)
	}
	if err == nil {
		plan, err = b.PlanRestore(ctx, t, target)
	}
	return t, plan, err
}

// TimelineAt returns the timeline that was in service at target: newest, or one before it.
// No two timelines share a zxid, as each starts far above the last.
func (b *Bucket) TimelineAt(ctx context.Context, newest Timeline, target Target) (Timeline, error) {
	hadBegun := func(t Timeline) bool {
		return (target.Zxid == 0 || t.Base <= target.Zxid) &&
			(target.Time.IsZero() || !t.Created.Truncate(time.Millisecond).After(target.Time))
	}
	if hadBegun(newest) {
		return newest, nil
	}
	all, err := b.Timelines(ctx)
	if err != nil {
		return Timeline{}, err
	}
	for _, t := range slices.Backward(all) {
		if hadBegun(t) {
			return t, nil
		}
	}
	return all[0], nil // Its plan names the earliest point there is.
}

// endOf returns where an object ends. A fork's base is packed before its timeline is created, and
// [Bucket.TimelineAt] would take the label's time for one in the timeline before.
func (t Timeline) endOf(l label) Point {
	if created := t.Created.Truncate(time.Millisecond); l.Last == t.Base && t.Timeline > 1 && created.After(l.LastTime) {
		return Point{l.Last, created}
	}
	return Point{l.Last, l.LastTime}
}

// FindTimeline returns timeline n, or an error that says which there are.
func (b *Bucket) FindTimeline(ctx context.Context, n int) (Timeline, error) {
	all, err := b.Timelines(ctx)
	if err != nil {
		return Timeline{}, err
	}
	if i := slices.IndexFunc(all, func(t Timeline) bool { return t.Timeline == n }); i >= 0 {
		return all[i], nil
	}
	return Timeline{}, fmt.Errorf("%s has no timeline %d; its oldest is %d and its newest %d", b, n, all[0].Timeline, all[len(all)-1].Timeline)
}
