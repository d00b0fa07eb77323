package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/paddock-zk/paddock/wal"
)

// LogHandler is shown a timeline's transactions, in order and once each.
type LogHandler interface {
	// Record takes a transaction that is valid until it returns, and says whether to go on.
	Record(wal.Record) (more bool)
	// Gap says that those after one zxid, up to and including the other, cannot
	// be read. Damage is nil if they are merely absent, as when they have expired.
	Gap(after, last Zxid, damage error) (more bool)
}

var errHandlerDone = errors.New("the handler has seen enough")

// ReadLog shows h what t holds now, from its start or else from a zxid or time.
// With a time, it may begin a little early. Each record has passed its own
// checksum, but the object around it is verified only afterwards.
func (b *Bucket) ReadLog(ctx context.Context, t Timeline, from Target, h LogHandler) error {
	return b.ReadLogWithin(ctx, t, from, "/", h)
}

// ReadLogWithin is [Bucket.ReadLog] for a handler that wants only the changes at or below a path, and their
// authors. It leaves out most of the other transactions, where an index rules them out.
func (b *Bucket) ReadLogWithin(ctx context.Context, t Timeline, from Target, path string, h LogHandler) error {
	v, err := b.view(ctx, t)
	if err != nil {
		return err
	}
	walk := logWalk{timelineView: v, handler: h, path: path, reached: int64(max(t.Base, from.Zxid-1)), target: v.tip}
	if !from.Time.IsZero() {
		err = v.try(ctx, func() error {
			before, _, err := v.splitAt(ctx, v.usable.segments, from.Time.Add(-1))
			if err == nil {
				walk.reached = max(walk.reached, furthest(before).last)
			}
			return err
		})
	}
	for err == nil && walk.reached < walk.target {
		if err = v.try(ctx, func() error { return walk.advance(ctx) }); errors.Is(err, errNoRoute) {
			err = walk.crossGap()
		}
	}
	if errors.Is(err, errHandlerDone) {
		return nil
	}
	return err
}

type logWalk struct {
	*timelineView
	handler         LogHandler
	reached, target int64
	path            string
	ended           bool
}

func (w *logWalk) advance(ctx context.Context) error {
	route := w.usable.onward(w.reached)
	switch {
	case w.ended: // The handler stopped inside an object that then proved damaged.
		return errHandlerDone
	case w.reached >= w.target:
		return nil
	case len(route) == 0:
		return errNoRoute
	}
	return w.fetch(ctx, download{
		route:   w.narrowToSubtree(ctx, route, w.path),
		consume: func(o objectInfo, r io.Reader) error { return eachRecord(r, w.reached, o.last, w.visit) },
		verified: func(objectInfo, label) error {
			if w.ended {
				return errHandlerDone
			}
			return nil
		},
	})
}

func (w *logWalk) visit(record wal.Record) (bool, error) {
	w.reached, w.ended = record.Zxid(), !w.handler.Record(record)
	return !w.ended, nil
}

func (w *logWalk) crossGap() error {
	after, resume := w.reached, w.target
	if i := slices.IndexFunc(w.usable.segments, func(o objectInfo) bool { return o.after > after }); i >= 0 {
		resume = w.usable.segments[i].after
	}
	w.reached = resume
	if !w.handler.Gap(Zxid(after), Zxid(resume), w.damageBetween(after, resume)) {
		return errHandlerDone
	}
	return nil
}

// damageBetween returns nil unless a damaged segment holds a part of (after, last].
func (v *timelineView) damageBetween(after, last int64) error {
	damaged := map[string]error{}
	for _, o := range v.listed.segments {
		if err := v.unusable[o.key]; o.after < last && after < o.last && isUnreadable(err) {
			damaged[o.key] = err
		}
	}
	if len(damaged) == 0 {
		return nil
	}
	return fmt.Errorf("%w:%s", ErrDamaged, causes(damaged))
}

// RecordAt returns one transaction of t, or nil if no segment that can be read holds it.
func (b *Bucket) RecordAt(ctx context.Context, t Timeline, z Zxid) (wal.Record, error) {
	finder := recordFinder{want: int64(z)}
	err := b.ReadLog(ctx, t, Target{Zxid: z}, &finder)
	return finder.found, err
}

type recordFinder struct {
	want  int64
	found wal.Record
}

func (f *recordFinder) Record(r wal.Record) bool {
	if r.Zxid() == f.want {
		f.found = slices.Clone(r)
	}
	return false
}

func (*recordFinder) Gap(_, _ Zxid, _ error) bool { return false }

// Snapshots returns the zxids at which t has a snapshot, in order.
func (b *Bucket) Snapshots(ctx context.Context, t Timeline) ([]Zxid, error) {
	l, _, err := b.listTimeline(ctx, t)
	zxids := make([]Zxid, len(l.snapshots))
	for i, o := range l.snapshots {
		zxids[i] = Zxid(o.last)
	}
	return zxids, err
}
