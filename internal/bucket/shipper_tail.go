package bucket

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/internal/base/clock"
)

// shipTail ships all that is committed now. A segment never spans two logs, so
// a log that rolls within one interval goes whole.
func (s *Shipper) shipTail(ctx context.Context) error {
	asOf, committed := clock.Now(), s.cfg.Committed()
	for s.tail.zxid < committed {
		var end cursor
		p, err := s.packRecords(s.tail.zxid, func(add recordSink) (err error) {
			end, err = s.readLogs(s.tail, committed, add)
			return err
		})
		if errors.Is(err, errGap) {
			err = s.shipSnapshotOverGap(ctx, err)
		} else if err == nil {
			err = s.shipSegment(ctx, p, end)
		}
		if err != nil {
			return err
		}
	}
	s.update(func(p *Progress) { p.Time = asOf })
	return nil
}

func (s *Shipper) shipSegment(ctx context.Context, p *packed, end cursor) error {
	if err := s.upload(ctx, "log", p); err != nil {
		return err
	}
	s.tail = end
	s.update(func(progress *Progress) {
		progress.Shipped = end.zxid
		s.recent.segments = withObject(s.recent.segments, p.objectInfo)
	})
	s.mergeDue.Send()
	return nil
}

// shipSnapshotOverGap ships a snapshot in place of transactions that the logs cannot supply.
func (s *Shipper) shipSnapshotOverGap(ctx context.Context, gap error) (err error) {
	snapshot := s.cfg.Snapshot()
	if snapshot.lastTxn, err = findFingerprint(s.cfg.Logs, snapshot.Zxid); err != nil {
		return err
	}
	p, err := s.bucket.packSnapshot(shipperEncoders, s.cfg.Identity, snapshot)
	if err != nil {
		return err
	}
	if err := s.upload(ctx, "log", p); err != nil {
		return err
	}
	s.cfg.Logger.Warn("shipped a snapshot over a gap; the bucket cannot restore to a point inside it",
		"after", Zxid(s.tail.zxid), "until", Zxid(snapshot.Zxid), "reason", gap)
	s.tail = cursor{zxid: snapshot.Zxid}
	s.noteSnapshot(p.objectInfo, clock.Now())
	s.update(func(p *Progress) { p.Shipped, p.Gaps = snapshot.Zxid, p.Gaps+1 })
	return nil
}

// upload retries the packed bytes, so nothing is compressed twice in an outage. It closes p.
func (s *Shipper) upload(ctx context.Context, activity string, p *packed) error {
	defer p.Close()
	return s.retry(ctx, activity, func(ctx context.Context) error { return s.bucket.put(ctx, p) })
}
