package bucket

import (
	"context"
	"errors"
	"slices"
)

// maxScheduledVerifyBytes is where a shipper stops reading older history, so that a busy
// server does not replay its whole window every day.
const maxScheduledVerifyBytes = 1 << 30

// verify reads the bucket back, repairs what it can, and records what is left.
func (s *Shipper) verify(ctx context.Context, p *purger) error {
	v, err := s.readBack(ctx)
	if err == nil && !v.result.IsSound() {
		s.cfg.Logger.Warn("verification found gaps or damage in the bucket; mending what this server can",
			"gaps", v.result.Gaps, "damage", v.result.Damage)
		p.forget()
		if err = s.repair(ctx, v); err == nil {
			v, err = s.readBack(ctx)
		}
	}
	if err != nil {
		return err
	}
	result := v.result
	if result.IsSound() {
		s.cfg.Logger.Info("verified the bucket", "tip", result.Tip, "objects", result.Objects, "bytes", result.Bytes)
	} else {
		s.cfg.Logger.Error("the bucket has gaps or damage that this server cannot repair; put the objects back from the "+
			"bucket's versions or a copy, or let them expire", "tip_restorable", result.Complete, "gaps", result.Gaps, "damage", result.Damage)
	}
	s.update(func(p *Progress) { p.Verified = &result })
	return nil
}

func (s *Shipper) readBack(ctx context.Context) (*verifier, error) {
	h, err := s.checkOwner(ctx)
	if err != nil {
		return nil, err
	}
	return s.bucket.verifyNewest(ctx, h.Timeline, s.cfg.Retention.Window, maxScheduledVerifyBytes)
}

// repair ships again what the local logs still hold, and a snapshot if the tip
// needs one. It keeps v's listing up to date as it goes.
func (s *Shipper) repair(ctx context.Context, v *verifier) error {
	all, err := s.bucket.list(ctx, s.cfg.Identity, s.claim().Heartbeat)
	if err != nil {
		return err
	}
	damaged := all.without(func(o objectInfo) bool { return !errors.Is(v.unusable[o.key], ErrDamaged) })
	for _, o := range damaged.segments {
		key, err := s.reship(ctx, &v.usable, o.after, o.last)
		if err == nil && key != "" && key != o.key {
			err = s.remove(ctx, o.key)
		}
		if err != nil {
			return err
		}
	}
	for _, gap := range v.result.Gaps {
		if err := s.fill(ctx, &v.usable, gap); err != nil {
			return err
		}
	}
	// A damaged snapshot is of no use, and no loss if good history leads through it.
	for _, o := range damaged.snapshots {
		if _, err := v.routeTo(o.last); err == nil {
			if err := s.remove(ctx, o.key); err != nil {
				return err
			}
		}
	}
	if _, err = v.routeTo(int64(v.result.Tip)); err != nil {
		s.reportLoss("objects that the tip needs are lost; shipping a snapshot to repair that")
	}
	if err != nil || len(all.snapshots) > 0 && slices.Contains(damaged.snapshots, all.snapshots[len(all.snapshots)-1]) {
		s.lastSnapshot.Store(needsSnapshot)
		return s.shipSnapshot(ctx)
	}
	return nil
}

// fill ships the segments that a gap lacks, up to the first that it cannot.
func (s *Shipper) fill(ctx context.Context, l *listing, gap Gap) error {
	for {
		after, last := reach(l.route(objectInfo{last: int64(gap.After)})), int64(gap.Until)
		if after >= last {
			return nil
		}
		if next := slices.IndexFunc(l.segments, func(o objectInfo) bool { return o.after > after }); next >= 0 {
			last = min(last, l.segments[next].after)
		}
		if key, err := s.reship(ctx, l, after, last); key == "" {
			return err
		}
	}
}

// reship puts a segment in the bucket and in l, if the local logs hold all of it, and then returns its key.
func (s *Shipper) reship(ctx context.Context, l *listing, after, last int64) (key string, err error) {
	if last > s.Progress().Shipped {
		return "", nil
	}
	p, err := s.packRecords(after, func(add recordSink) (err error) {
		for at := (cursor{zxid: after}); err == nil && at.zxid < last; {
			at, err = s.readLogs(at, last, unbounded, add)
		}
		return err
	})
	if errors.Is(err, errGap) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	defer p.Close()
	if err := s.bucket.put(ctx, p); err != nil {
		return "", err
	}
	l.segments = withObject(l.segments, p.objectInfo)
	return p.key, nil
}
