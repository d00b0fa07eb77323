package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/objectstore"
)

// errNoRoute means that the listed objects do not lead to what was asked for.
var errNoRoute = errors.New("no route")

// timelineView is a reader's view of a timeline that others change: a shipper adds
// and merges objects, and retention deletes them.
type timelineView struct {
	bucket   *Bucket
	timeline Timeline
	// tip is the last zxid that the timeline is known to have had.
	tip      int64
	listed   listing
	usable   listing
	unusable map[string]error // By key.
	index    *indexReader
	// lacksHeartbeat is set if a server began the timeline, and no heartbeat says how far it went.
	lacksHeartbeat bool
}

// unusableError names an object that is unreadable or gone. Others may cover it.
type unusableError struct {
	key string
	error
}

// isUnusable reports whether err says that an object is unreadable or gone.
func isUnusable(err error) bool { return isUnreadable(err) || errors.Is(err, objectstore.ErrNotFound) }

// isUnreadable reports whether err says that an object is damaged, or in cold storage.
func isUnreadable(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, objectstore.ErrArchived)
}

func tagUnusable(o objectInfo, err error) error {
	if o.part != nil && err != nil {
		return partError{o.key, err}
	}
	if isUnusable(err) {
		return unusableError{o.key, err}
	}
	return err
}

func (b *Bucket) view(ctx context.Context, t Timeline) (*timelineView, error) {
	v := &timelineView{bucket: b, timeline: t, tip: int64(t.Base), unusable: map[string]error{}, index: newIndexReader(b.store, t.Identity)}
	return v, v.list(ctx)
}

// isOpenEnded reports whether history may have gone on past the tip, and expired.
func (v *timelineView) isOpenEnded() bool { return v.lacksHeartbeat && len(v.usable.segments) == 0 }

// list reads the heartbeat again too, since a new owner's objects count only by its own.
func (v *timelineView) list(ctx context.Context) error {
	l, beat, err := v.bucket.listTimeline(ctx, v.timeline)
	if err != nil {
		return err
	}
	v.tip = max(v.tip, int64(beat.Zxid), l.tip().last)
	v.lacksHeartbeat = v.timeline.Origin != Operator && beat.Claim == 0 && beat.Written.Equal(v.timeline.Created)
	v.listed, v.usable = l, l.without(func(o objectInfo) bool { return v.unusable[o.key] != nil })
	return nil
}

// try repeats attempt on a fresh listing for as long as that may help.
func (v *timelineView) try(ctx context.Context, attempt func() error) error {
	// A listing is not atomic: it can miss both a merged object and its parts.
	for relistings := 2; ; {
		err := attempt()
		if bad, ok := errors.AsType[partError](err); ok && ctx.Err() == nil {
			v.index.distrusted.Store(bad.key, true)
			continue
		}
		if bad, ok := errors.AsType[unusableError](err); ok {
			if v.unusable[bad.key] = bad.error; isUnreadable(bad.error) { // It is still there, so the listing is not out of date.
				v.usable = v.usable.without(func(o objectInfo) bool { return o.key == bad.key })
				continue
			}
		} else if relistings--; !errors.Is(err, errNoRoute) || relistings < 0 {
			return err
		}
		if err := v.list(ctx); err != nil {
			return err
		}
	}
}

// routeTowards returns the route that comes closest to zxid, and ends with the object
// that holds it if any does. It is empty if no snapshot is so old.
func (v *timelineView) routeTowards(zxid int64) []objectInfo {
	return cutAt(v.usable.without(func(o objectInfo) bool { return o.after > zxid }).newestRoute(), zxid)
}

func (v *timelineView) routeTo(zxid int64) ([]objectInfo, error) {
	route := v.routeTowards(zxid)
	if len(route) == 0 || reach(route) < zxid {
		return nil, errNoRoute
	}
	return route, nil
}

// splitAt orders objects by their ends, and separates those that end by the given
// time from the rest. It reads a few labels.
func (v *timelineView) splitAt(ctx context.Context, objects []objectInfo, at time.Time) (by, after []objectInfo, err error) {
	objects = slices.SortedFunc(slices.Values(objects), func(a, b objectInfo) int { return cmp.Compare(a.last, b.last) })
	i := sort.Search(len(objects), func(i int) bool {
		var end Point
		if err == nil {
			end, err = v.end(ctx, objects[i])
		}
		return end.Time.After(at)
	})
	return objects[:i], objects[i:], err
}

func (v *timelineView) end(ctx context.Context, o objectInfo) (Point, error) {
	end, err := v.bucket.point(ctx, v.timeline, o)
	return end, tagUnusable(o, err)
}

// causes lists what was wrong with each unusable object, in brackets.
func causes(unusable map[string]error) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(unusable)) {
		fmt.Fprintf(&text, " (%s)", strings.TrimPrefix(unusable[key].Error(), ErrDamaged.Error()+": "))
	}
	return text.String()
}

func (v *timelineView) String() string {
	return fmt.Sprintf("timeline %d in %s", v.timeline.Timeline, v.bucket)
}

// explainLostTip explains why no route leads to the tip.
func (v *timelineView) explainLostTip() error {
	route := v.usable.newestRoute()
	if len(route) == 0 {
		return fmt.Errorf("%w: %s has no good snapshot%s: put one back from the bucket's versions or a copy", ErrDamaged, v, causes(v.unusable))
	}
	return fmt.Errorf("%w: %s goes up to %s, but a restore can reach only %s%s: put the missing part back from the "+
		"bucket's versions or a copy, or accept the loss with 'paddock restore --config FILE --to-zxid %[4]s'",
		ErrDamaged, v, Zxid(v.tip), Zxid(reach(route)), causes(v.unusable))
}

// explainPastTip explains a zxid that is too high for this timeline, and too low for the next if there is one.
func (v *timelineView) explainPastTip(ctx context.Context, wanted Zxid) error {
	nearest := "zxid " + Zxid(v.tip).String()
	if tip := v.usable.tip(); tip.last == v.tip {
		nearest = v.describeEnd(ctx, tip)
	}
	all, _ := v.bucket.Timelines(ctx) // They only add to the advice.
	if i := slices.IndexFunc(all, func(t Timeline) bool { return t.Base > wanted }); i >= 0 {
		nearest += fmt.Sprintf(" or zxid %s (%s), where timeline %d begins", all[i].Base, base.FormatTime(all[i].Created), all[i].Timeline)
	}
	return fmt.Errorf("%w: %s ends at %s, before %s; the nearest is %s", ErrNoPoint, v, Zxid(v.tip), wanted, nearest)
}

func (v *timelineView) describeEnd(ctx context.Context, o objectInfo) string {
	text := "zxid " + Zxid(o.last).String()
	if end, err := v.end(ctx, o); err == nil {
		text += " (" + base.FormatTime(end.Time) + ")"
	}
	return text
}

// explainLostPoint explains why no route leads to what was wanted, which lies at or
// just after zxid. It names the nearest points on both sides.
func (v *timelineView) explainLostPoint(ctx context.Context, wanted string, zxid int64) error {
	var nearest []objectInfo
	if route := v.routeTowards(zxid); len(route) > 0 {
		nearest = append(nearest, route[len(route)-1])
	}
	if i := slices.IndexFunc(v.usable.snapshots, func(o objectInfo) bool { return o.last > zxid }); i >= 0 {
		nearest = append(nearest, v.usable.snapshots[i])
	}
	if len(nearest) == 0 {
		return v.explainLostTip()
	}
	choices := make([]string, len(nearest))
	for i, o := range nearest {
		choices[i] = v.describeEnd(ctx, o)
	}
	return fmt.Errorf("%w: %s lacks the history that leads to %s, which has expired or been lost%s; the nearest is %s",
		ErrNoPoint, v, wanted, causes(v.unusable), strings.Join(choices, " or "))
}
