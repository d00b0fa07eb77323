package bucket

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
)

const (
	// maxSegmentBytes lets a backlog reach the bucket in steps. Segments must land in order, so only
	// the parts of one are sent in parallel, and a smaller one would leave a distant store's link idle.
	maxSegmentBytes = 256 << 20
	// hurryBytes is how much log may gather before the interval is cut short, since the time that it takes to ship adds to the lag.
	hurryBytes = 64 << 20
)

// shipTail ships all that is committed now.
func (s *Shipper) shipTail(ctx context.Context) error {
	asOf, committed := clock.Now(), s.cfg.Committed()
	var plainBytes int64
	for s.tail.zxid < committed {
		if err := s.puts.Wait(ctx); err != nil {
			return err
		}
		p, end, err := s.packTail(0, committed, maxSegmentBytes)
		sent := time.Now()
		if errors.Is(err, errGap) {
			err = s.shipSnapshotOverGap(ctx, err)
		} else if err == nil {
			if err = s.upload(ctx, "log", p); err == nil {
				s.tail, plainBytes = end, plainBytes+p.plainSize
				s.effort.noteUpload(p.size, time.Since(sent))
				s.noteSegment(p.objectInfo, sent)
				s.noteUnindexed(p.plainSize)
			}
		}
		if err != nil {
			return err
		}
	}
	if plainBytes > hurryBytes/2 { // The same load is likely to go on.
		gathering := float64(min(asOf.Sub(s.Progress().Time), s.cfg.Interval)) * hurryBytes / float64(plainBytes)
		time.AfterFunc(time.Duration(gathering)-clock.Since(asOf), s.tailDue.Send)
	}
	s.update(func(p *Progress) { p.Time = asOf })
	return nil
}

// packTail packs what follows the tail, up to a zxid or until it has maxBytes.
func (s *Shipper) packTail(slot, upTo, maxBytes int64) (*packed, cursor, error) {
	e, err := s.openExcerpt(s.tail, upTo, maxBytes)
	if err != nil {
		return nil, cursor{}, err
	}
	l, cut := s.segmentLabel(s.tail.zxid, e.firstTime, e.last), e.size
	if slot == 0 { // Clients wait for every byte of a slot, and a store limits its size.
		cut = s.effort.bytesToCompress(e.size, l.FirstTime, l.LastTime)
		if s.effort.isSpent() {
			s.busyUntil.Store(new(time.Now().Add(2 * min(s.cfg.Interval, s.cfg.Heartbeat))))
		}
	}
	cut, storedCuts := e.splitNear(cut)
	began := time.Now()
	p, err := s.bucket.pack(shipperEncoders, s.cfg.Identity, objectInfo{writer: s.claim().Writer, slot: slot}, contents{
		fill:       func(w *frameWriter) (label, error) { return l, w.copyFrames(e, cut, e.cuts) },
		stored:     io.NewSectionReader(e, cut, e.size-cut),
		storedCuts: storedCuts,
		compressed: func(size int64) { s.effort.noteCompression(cut, size, time.Since(began)) },
	})
	if err != nil || cut == e.size {
		_ = e.files.Close() // They were only read.
	} else {
		p.closers = append(p.closers, e.files)
	}
	return p, e.end, err
}

// noteSegment counts a segment as shipped. Its upload was first sent at the given time.
func (s *Shipper) noteSegment(o objectInfo, sent time.Time) {
	s.update(func(p *Progress) {
		p.Shipped, s.recent.segments = o.last, withObject(s.recent.segments, o)
		if p.confirm(sent); o.slot != 0 {
			s.own.Slot = o.slot + 1
		}
	})
	s.mergeDue.Send()
}

// shipSnapshotOverGap ships a snapshot in place of transactions that the logs cannot supply.
func (s *Shipper) shipSnapshotOverGap(ctx context.Context, gap error) error {
	snapshot, err := s.takeSnapshot(true)
	if err != nil {
		return err
	}
	if snapshot.Zxid <= s.tail.zxid { // The rest waits for the bucket before it is applied.
		return gap
	}
	own := s.claim()
	p, err := s.bucket.packSnapshot(shipperEncoders, s.cfg.Identity, own.Writer, snapshot)
	if err != nil {
		return err
	}
	if err := s.upload(ctx, "log", p); err != nil {
		return err
	}
	s.cfg.Logger.Warn("shipped a snapshot over a gap; the bucket cannot restore to a point inside it",
		"after", Zxid(s.tail.zxid), "until", Zxid(snapshot.Zxid), "reason", gap)
	if own.Slot != 0 { // A series of slots has no way to skip.
		s.update(func(p *Progress) { p.Gaps++ })
		return errReattach
	}
	s.tail = cursor{zxid: snapshot.Zxid}
	s.noteSnapshot(p.objectInfo, clock.Now())
	s.update(func(p *Progress) { p.Shipped, p.Gaps = snapshot.Zxid, p.Gaps+1 })
	return nil
}

// upload retries the packed bytes, so nothing is compressed twice in an outage. It closes p.
func (s *Shipper) upload(ctx context.Context, activity string, p *packed) error {
	defer p.Close()
	err := s.retry(ctx, activity, func(ctx context.Context) error {
		err := s.bucket.put(ctx, p)
		if errors.Is(err, errLogChanged) { // The next attachment sees whether an earlier attempt landed, and checks the logs afresh.
			s.cfg.Logger.Warn("gave up an upload; check the disk that holds the logs", "reason", err)
			return errReattach
		}
		return err
	})
	if err != nil {
		return err
	}
	return s.retry(ctx, activity, func(ctx context.Context) error { return s.confirm(ctx, p.objectInfo) })
}
