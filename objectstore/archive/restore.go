package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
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
	// To is the last transaction to load. [Archive.PlanRestore] finds it for a time.
	To Zxid
	// Progress is told of the bytes fetched. They start again if the route changes.
	Progress func(fetched, total int64)
}

// Restore loads t up to its tip. It works round an object that is damaged or
// gone if others cover it; if not, its [ErrDamaged] says how far it could get.
func (a *Archive) Restore(ctx context.Context, t Timeline, into Loader) (Point, error) {
	return a.RestoreWith(ctx, t, into, RestoreOptions{})
}

// RestoreWith is [Archive.Restore] with options. It reaches exactly the point
// asked for or fails; for a point before the tip, with [ErrNoPoint].
func (a *Archive) RestoreWith(ctx context.Context, t Timeline, into Loader, options RestoreOptions) (reached Point, err error) {
	s, err := a.survey(ctx, t)
	if err != nil {
		return Point{}, err
	}
	goal := Goal{Zxid: options.To}
	err = s.try(ctx, func() (err error) {
		reached, err = s.load(ctx, s.zxidOf(goal), into, options.Progress)
		return err
	})
	if errors.Is(err, errNoRoute) {
		err = s.cannotReach(ctx, goal, s.zxidOf(goal))
	}
	return reached, err
}

func (s *survey) load(ctx context.Context, to int64, into Loader, progress func(fetched, total int64)) (Point, error) {
	route, err := s.routeTo(to)
	if err != nil {
		return Point{}, err
	}
	reached := Point{Zxid: Zxid(route[0].last)}
	apply := func(record wal.Record) (bool, error) {
		if record.Zxid() > to {
			return false, nil
		}
		reached = pointOf(record)
		return true, into.Apply(record)
	}
	err = s.fetch(ctx, download{
		route: route, progress: progress,
		consume: func(p piece, r io.Reader) error {
			if p == route[0] {
				return into.LoadSnapshot(r, snapshot.Plain, p.last)
			}
			return eachRecord(r, int64(reached.Zxid), p.last, apply)
		},
		verified: func(l label) error {
			if l.Last == reached.Zxid {
				reached.Time = l.LastTime
			}
			return nil
		},
	})
	if err == nil && int64(reached.Zxid) != to {
		err = fmt.Errorf("%w: %s has no transaction %s; the last before it is %s", ErrNoPoint, s, Zxid(to), reached.Zxid)
	}
	return reached, err
}

func pointOf(record wal.Record) Point { return Point{Zxid(record.Zxid()), record.Time().UTC()} }

// eachRecord visits a segment's records after reached, since segments may
// overlap, until last or until visit returns false.
func eachRecord(segment io.Reader, reached, last int64, visit func(wal.Record) (bool, error)) error {
	records := wal.NewReader(segment, 0)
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
