package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// ErrNoPoint means that a timeline cannot be restored to the zxid or time asked for.
var ErrNoPoint = errors.New("no such restore point")

// Loader builds state from what a restore reads. An object is verified only
// after it has been passed on, so the state counts only if the restore succeeds.
type Loader interface {
	// LoadSnapshot drops any state so far, and starts from the snapshot at last.
	LoadSnapshot(r io.Reader, c snapshot.Compression, last int64) error
	// Apply takes the next transaction.
	Apply(wal.Record) error
}

// Point is a place in a timeline.
type Point struct {
	Zxid Zxid `json:"zxid"`
	// Time is when that transaction was made, or a snapshot of it taken.
	Time time.Time `json:"time"`
}

// RestoreOptions adjusts a restore. The zero value goes to the tip, silently.
type RestoreOptions struct {
	// To is the last transaction to load. [Bucket.PlanRestore] finds it for a time.
	To Zxid
	// OneCore keeps the decoding to one core, for a server that has clients to serve.
	OneCore bool
	// Progress is told of the bytes fetched. They start again if the route changes.
	// It may run while the [Loader] does.
	Progress func(fetched, total int64)
}

// Restore loads t up to its tip. It works round an object that is damaged or
// gone if others cover it; if not, its [ErrDamaged] says how far it could get.
func (b *Bucket) Restore(ctx context.Context, t Timeline, into Loader) (Point, error) {
	return b.RestoreWith(ctx, t, into, RestoreOptions{})
}

// RestoreWith is [Bucket.Restore] with options. It reaches exactly the point
// asked for or fails; for a point before the tip, with [ErrNoPoint].
func (b *Bucket) RestoreWith(ctx context.Context, t Timeline, into Loader, options RestoreOptions) (Point, error) {
	v, err := b.view(ctx, t)
	if err != nil {
		return Point{}, err
	}
	target, l := Target{Zxid: options.To}, &restorer{timelineView: v, into: into}
	err = v.try(ctx, func() error { return l.load(ctx, v.zxidOf(target), options) })
	if errors.Is(err, errNoRoute) {
		err = v.explainNoRoute(ctx, target, v.zxidOf(target))
	}
	return l.reached, err
}

// restorer is a restore under way.
type restorer struct {
	*timelineView
	into     Loader
	reached  Point
	verified bool // Whether everything loaded so far has passed its checksum.
}

// nextRoute goes on from what is loaded if it can. A large tree takes longer to
// load than a live shipper takes between merges, so to start again might never end.
func (l *restorer) nextRoute(to int64) ([]objectInfo, error) {
	onward := l.usable.route(objectInfo{last: int64(l.reached.Zxid)})
	if end := slices.IndexFunc(onward, func(o objectInfo) bool { return o.last >= to }); l.verified && end > 0 {
		return onward[1 : end+1], nil
	}
	return l.routeTo(to)
}

func (l *restorer) load(ctx context.Context, to int64, options RestoreOptions) error {
	route, err := l.nextRoute(to)
	if err != nil {
		return err
	}
	apply := func(record wal.Record) (bool, error) {
		if record.Zxid() > to {
			return false, nil
		}
		l.reached = pointOf(record)
		return true, l.into.Apply(record)
	}
	err = l.fetch(ctx, download{
		route: route, progress: options.Progress, decoding: decoding{oneCore: options.OneCore},
		consume: func(o objectInfo, r io.Reader) error {
			l.verified = false
			if o.after == o.last {
				l.reached = Point{Zxid: Zxid(o.last)}
				return l.into.LoadSnapshot(r, snapshot.Plain, o.last)
			}
			return eachRecord(r, int64(l.reached.Zxid), o.last, apply)
		},
		verified: func(_ objectInfo, object label) error {
			l.verified = true
			if object.Last == l.reached.Zxid {
				l.reached = l.timeline.endOf(object)
			}
			return nil
		},
	})
	if err == nil && int64(l.reached.Zxid) != to {
		err = fmt.Errorf("%w: %s has no transaction %s; the last before it is %s", ErrNoPoint, l, Zxid(to), l.reached.Zxid)
	}
	return err
}

func pointOf(record wal.Record) Point { return Point{Zxid(record.Zxid()), record.Time().UTC()} }

// eachRecord visits a segment's records after reached, since segments may
// overlap, until last or until visit returns false.
func eachRecord(segment io.Reader, reached, last int64, visit func(wal.Record) (bool, error)) error {
	records := wal.NewReader(segment, 0)
	defer records.Release()
	for reached < last {
		record, err := records.Next()
		if err != nil {
			return err
		}
		if record.Zxid() <= reached {
			continue
		}
		if more, err := visit(record); !more || err != nil {
			return err
		}
		reached = record.Zxid()
	}
	return nil
}
