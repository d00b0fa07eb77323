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

	"github.com/paddock-zk/paddock/objectstore"
)

// errNoRoute means that the listed objects do not lead to what was asked for.
var errNoRoute = errors.New("no route")

// survey is a reader's view of a timeline that others change: a shipper adds
// and merges objects, and retention deletes them.
type survey struct {
	archive  *Bucket
	timeline Timeline
	// tip is the last zxid that the timeline is known to have had.
	tip      int64
	usable   listing
	unusable map[string]error // By key.
	// lacksBeat is set if a server began the timeline, and no heartbeat says how far it went.
	lacksBeat bool
}

// unusableError is about one object, which others may cover.
type unusableError struct {
	key string
	error
}

// isUnusable reports whether err says that an object is damaged or gone.
func isUnusable(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, objectstore.ErrNotFound)
}

func blamePiece(p piece, err error) error {
	if isUnusable(err) {
		return unusableError{p.key, err}
	}
	return err
}

func (a *Bucket) survey(ctx context.Context, t Timeline) (*survey, error) {
	beat, err := a.Heartbeat(ctx, t)
	if err != nil {
		return nil, err
	}
	s := &survey{archive: a, timeline: t, tip: int64(max(beat.Zxid, t.Base)), unusable: map[string]error{}}
	s.lacksBeat = t.Origin != Operator && beat.Written.Equal(t.Created)
	return s, s.list(ctx)
}

// isOpenEnded reports whether history may have gone on past the tip, and expired.
func (s *survey) isOpenEnded() bool { return s.lacksBeat && len(s.usable.segments) == 0 }

func (s *survey) list(ctx context.Context) error {
	l, err := s.archive.list(ctx, s.timeline.Identity)
	s.tip = max(s.tip, l.tip().last)
	s.usable = l.without(func(p piece) bool { return s.unusable[p.key] != nil })
	return err
}

// try repeats attempt on a fresh listing for as long as that may help.
func (s *survey) try(ctx context.Context, attempt func() error) error {
	// A listing is not atomic: it can miss both a merged object and its parts.
	for secondLooks := 2; ; {
		err := attempt()
		if bad, ok := errors.AsType[unusableError](err); ok {
			s.unusable[bad.key] = bad.error
		} else if secondLooks--; !errors.Is(err, errNoRoute) || secondLooks < 0 {
			return err
		}
		if err := s.list(ctx); err != nil {
			return err
		}
	}
}

// towards returns the route that comes closest to zxid, and ends with the piece
// that holds it if any does. It is empty if no snapshot is so old.
func (s *survey) towards(zxid int64) []piece {
	return cutAt(s.usable.without(func(p piece) bool { return p.after > zxid }).newestRoute(), zxid)
}

func (s *survey) routeTo(zxid int64) ([]piece, error) {
	route := s.towards(zxid)
	if len(route) == 0 || reach(route) < zxid {
		return nil, errNoRoute
	}
	return route, nil
}

// splitAt orders pieces by their ends, and parts those that end by the given
// time from the rest. It reads a few labels.
func (s *survey) splitAt(ctx context.Context, pieces []piece, at time.Time) (by, after []piece, err error) {
	pieces = slices.SortedFunc(slices.Values(pieces), func(a, b piece) int { return cmp.Compare(a.last, b.last) })
	i := sort.Search(len(pieces), func(i int) bool {
		var end Point
		if err == nil {
			end, err = s.end(ctx, pieces[i])
		}
		return end.Time.After(at)
	})
	return pieces[:i], pieces[i:], err
}

func (s *survey) end(ctx context.Context, p piece) (Point, error) {
	end, err := s.archive.point(ctx, p)
	return end, blamePiece(p, err)
}

// causes lists what was wrong with each unusable object, in brackets.
func causes(unusable map[string]error) string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(unusable)) {
		fmt.Fprintf(&text, " (%s)", strings.TrimPrefix(unusable[key].Error(), ErrDamaged.Error()+": "))
	}
	return text.String()
}

func (s *survey) String() string {
	return fmt.Sprintf("timeline %d in %s", s.timeline.Timeline, s.archive)
}

// fallsShort explains why no route leads to the tip.
func (s *survey) fallsShort() error {
	route := s.usable.newestRoute()
	if len(route) == 0 {
		return fmt.Errorf("%w: %s has no good snapshot%s: put one back from the bucket's versions or a copy", ErrDamaged, s, causes(s.unusable))
	}
	return fmt.Errorf("%w: %s goes up to %s, but a restore can reach only %s%s: put the missing part back from the "+
		"bucket's versions or a copy, or accept the loss with 'paddock restore --config FILE --to-zxid %[4]s'",
		ErrDamaged, s, Zxid(s.tip), Zxid(reach(route)), causes(s.unusable))
}

// outOfReach explains why no route leads to what was wanted, which lies at or
// just after zxid. It names the nearest points on both sides.
func (s *survey) outOfReach(ctx context.Context, wanted string, zxid int64) error {
	var nearest []piece
	if route := s.towards(zxid); len(route) > 0 {
		nearest = append(nearest, route[len(route)-1])
	}
	if i := slices.IndexFunc(s.usable.snapshots, func(p piece) bool { return p.last > zxid }); i >= 0 {
		nearest = append(nearest, s.usable.snapshots[i])
	}
	if len(nearest) == 0 {
		return s.fallsShort()
	}
	choices := make([]string, len(nearest))
	for i, p := range nearest {
		choices[i] = "--to-zxid " + Zxid(p.last).String()
		if end, err := s.end(ctx, p); err == nil {
			choices[i] += " (" + end.Time.UTC().Format(time.RFC3339Nano) + ")"
		}
	}
	return fmt.Errorf("%w: %s lacks the history that leads to %s, which has expired or been lost%s; the nearest is %s",
		ErrNoPoint, s, wanted, causes(s.unusable), strings.Join(choices, " or "))
}
