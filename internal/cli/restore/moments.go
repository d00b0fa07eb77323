package restore

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/snapshot"
	"github.com/paddock-zk/paddock/wal"
)

// Moment is a subtree as it was at one point in a bucket.
type Moment struct {
	bucket.Point
	Timeline int
	tree.Subtree
}

// Locate finds j's target, and returns it with no subtree, and with the bytes that a restore of it would fetch.
func (j Job) Locate(ctx context.Context) (_ Moment, bytes int64, err error) {
	s, err := j.find(ctx)
	if err != nil {
		return Moment{}, 0, err
	}
	return Moment{Point: s.Point, Timeline: s.timeline.Timeline}, s.Bytes, s.tellDoubts(ctx)
}

// Moments reads the subtree at path as of j's target, and as of a later one. It changes nothing.
func (j Job) Moments(ctx context.Context, later bucket.Target, path string) (before, after Moment, err error) {
	first, err := j.find(ctx)
	if err != nil {
		return before, after, err
	}
	j.Target = later
	second, err := j.find(ctx)
	if err != nil {
		return before, after, err
	}
	if first.Point.Zxid > second.Point.Zxid { // Each timeline starts above the last.
		return before, after, fmt.Errorf("the range ends at %s, before its start at %s; swap its two ends", second.Point.Zxid, first.Point.Zxid)
	}
	if err := cmp.Or(first.tellDoubts(ctx), second.tellDoubts(ctx)); err != nil {
		return before, after, err
	}
	loader := &passer{at: int64(first.Point.Zxid), path: path}
	t, err := second.fetch(ctx, loader)
	if err != nil {
		return before, after, err
	}
	after = Moment{second.Point, second.timeline.Timeline, t.FreezeSubtree(path)}
	if loader.passed == nil { // A later snapshot was the shorter way, or the timelines differ.
		if t, err = first.load(ctx); err != nil {
			return before, after, err
		}
		loader.passed = new(t.FreezeSubtree(path))
	}
	return Moment{first.Point, first.timeline.Timeline, *loader.passed}, after, nil
}

// passer is a loader that keeps a subtree as it was at a point on its way, if it is given a path.
type passer struct {
	tree.Loader
	at     int64
	path   string
	passed *tree.Subtree
}

func (p *passer) LoadSnapshot(r io.Reader, c snapshot.Compression, last int64) error {
	p.passed = nil // What it was made from may have proved damaged.
	return p.note(last, p.Loader.LoadSnapshot(r, c, last))
}

func (p *passer) Apply(record wal.Record) error { return p.note(record.Zxid(), p.Loader.Apply(record)) }

func (p *passer) note(reached int64, err error) error {
	if err == nil && p.path != "" && reached == p.at && p.CheckWhole() == nil {
		p.passed = new(p.Tree.FreezeSubtree(p.path))
	}
	return err
}
