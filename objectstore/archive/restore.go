package archive

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/objectstore"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// A quiet server leaves many small segments, and fetching them one at a time
// would cost a round trip each.
const (
	prefetchCount = 16
	prefetchSize  = 1 << 20
)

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

// Restore loads t up to its tip. It works round an object that is damaged or
// gone if others cover it; if not, its [ErrDamaged] says how far it could get.
func (a *Archive) Restore(ctx context.Context, t Timeline, into Loader) (Point, error) {
	beat, err := a.Heartbeat(ctx, t)
	if err != nil {
		return Point{}, err
	}
	tip, unusable := int64(beat.Zxid), map[string]error{}
	for {
		l, err := a.list(ctx, t.Identity)
		if err != nil {
			return Point{}, err
		}
		tip = max(tip, l.tip().last)
		route := l.without(func(p piece) bool { return unusable[p.key] != nil }).newestRoute()
		if len(route) == 0 || route[len(route)-1].last < tip {
			return Point{}, a.fallsShort(t, route, tip, unusable)
		}
		point, failed, err := a.follow(ctx, t.Identity, route, into)
		if !errors.Is(err, ErrDamaged) && !errors.Is(err, objectstore.ErrNotFound) {
			return point, err
		}
		unusable[failed.key] = err
	}
}

func (a *Archive) fallsShort(t Timeline, route []piece, tip int64, unusable map[string]error) error {
	var causes strings.Builder
	for _, key := range slices.Sorted(maps.Keys(unusable)) {
		fmt.Fprintf(&causes, " (%s)", strings.TrimPrefix(unusable[key].Error(), ErrDamaged.Error()+": "))
	}
	if len(route) == 0 {
		return fmt.Errorf("%w: timeline %d in %s has no good snapshot%s: put one back from the bucket's versions or a copy",
			ErrDamaged, t.Timeline, a, &causes)
	}
	reached := Zxid(route[len(route)-1].last)
	return fmt.Errorf("%w: timeline %d in %s goes up to %s, but a restore can reach only %s%s: put the missing part back "+
		"from the bucket's versions or a copy, or accept the loss by deleting %s and the objects that end after %[5]s",
		ErrDamaged, t.Timeline, a, Zxid(tip), reached, &causes, heartbeatKey(t.Timeline))
}

// follow loads a route. On an error it also returns the piece that failed.
func (a *Archive) follow(ctx context.Context, id Identity, route []piece, into Loader) (Point, piece, error) {
	var fetching sync.WaitGroup
	defer fetching.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	opens := make([]func() (io.ReadCloser, error), len(route))

	var point Point
	for i, p := range route {
		for ahead := i; ahead < min(i+prefetchCount, len(route)); ahead++ {
			if opens[ahead] == nil {
				opens[ahead] = a.prefetch(ctx, &fetching, route[ahead])
			}
		}
		body, err := opens[i]()
		if opens[i] = nil; err != nil {
			return point, p, err
		}
		l, err := unpack(body, id, p, func(r io.Reader) error {
			if i == 0 {
				return into.LoadSnapshot(r, snapshot.Plain, p.last)
			}
			return applySegment(r, int64(point.Zxid), p.last, into)
		})
		if body.Close(); err != nil {
			return point, p, err
		}
		point = Point{l.Last, l.LastTime}
	}
	return point, piece{}, nil
}

// prefetch starts to download a small piece, and returns a function that opens it.
func (a *Archive) prefetch(ctx context.Context, fetching *sync.WaitGroup, p piece) func() (io.ReadCloser, error) {
	if p.size > prefetchSize {
		return func() (io.ReadCloser, error) { return a.store.Get(ctx, p.key) }
	}
	fetch := sync.OnceValues(func() (io.ReadCloser, error) {
		body, err := a.store.Get(ctx, p.key)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		all, err := io.ReadAll(io.LimitReader(body, prefetchSize+1))
		return io.NopCloser(bytes.NewReader(all)), err
	})
	fetching.Go(func() { _, _ = fetch() }) // The result is kept for the second call.
	return fetch
}

// applySegment applies the records after reached: segments may overlap.
func applySegment(r io.Reader, reached, last int64, into Loader) error {
	records := wal.NewReader(r, 0)
	for reached < last {
		record, err := records.Next()
		if err != nil {
			return err
		}
		if record.Zxid() <= reached {
			continue
		}
		if err := into.Apply(record); err != nil {
			return err
		}
		reached = record.Zxid()
	}
	return nil
}
