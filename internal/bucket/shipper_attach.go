package bucket

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
)

const twoHistoriesRemedy = "to keep this server's data, set bucket.url to an empty prefix; " +
	"to take the bucket's, stop the server and move the files out of version-2 in dataDir and dataLogDir"

// attach finds where this server's history joins the bucket's, and begins the
// timeline there if the bucket lacks it.
func (s *Shipper) attach(ctx context.Context) error {
	id := s.cfg.Identity
	latest, err := s.bucket.Latest(ctx)
	switch {
	case errors.Is(err, ErrNoTimeline):
		return s.begin(ctx)
	case err != nil:
		return err
	case latest.Cluster != id.Cluster:
		return s.alarm("belongs to cluster %s, and this server to %s", latest.Cluster, id.Cluster)
	case latest.Timeline > id.Timeline:
		return s.bucket.CheckNotSuperseded(id, latest)
	case latest.Timeline < id.Timeline: // This server forked while it used another prefix.
		return s.begin(ctx)
	case latest.ID != id.ID:
		return s.alarm("has another timeline %d than this server's", id.Timeline)
	}
	return s.resume(ctx, latest)
}

func (s *Shipper) alarm(format string, args ...any) error {
	return fmt.Errorf("%w: %s %s: %s", ErrAlarm, s.bucket, fmt.Sprintf(format, args...), twoHistoriesRemedy)
}

func (s *Shipper) begin(ctx context.Context) error {
	asOf, base := clock.Now(), s.cfg.Snapshot()
	var err error
	if base.lastTxn, err = findFingerprint(s.cfg.Logs, base.Zxid); err != nil {
		return err
	}
	voters, _ := s.cfg.Members()
	if err := s.bucket.Create(ctx, Timeline{Identity: s.cfg.Identity, Origin: Adopted, Voters: voters}, base); err != nil {
		return err
	}
	t, err := s.bucket.timeline(ctx, s.cfg.Identity.Timeline)
	if err != nil {
		return err
	}
	if err := s.deleteFailedBases(ctx, t, base.Zxid); err != nil {
		s.cfg.Logger.Warn("left a snapshot that is no part of the timeline; it may show as a gap until it expires", "error", err)
	}
	if int64(t.Base) != base.Zxid { // Another member began it at the same moment.
		return s.resume(ctx, t)
	}
	s.cfg.Logger.Info("began a timeline from this server's data", "bucket", s.bucket.String(), "timeline", t.Timeline, "zxid", t.Base)
	s.inherit(listing{snapshots: []objectInfo{{last: base.Zxid}}}, asOf)
	s.attached(base.Zxid, asOf)
	return nil
}

// deleteFailedBases deletes the bases of the attempts at t that failed: earlier
// ones, and perhaps this shipper's own. No log leads to them, or on from them.
func (s *Shipper) deleteFailedBases(ctx context.Context, t Timeline, own int64) error {
	l, err := s.bucket.list(ctx, t.Identity)
	for _, o := range l.snapshots {
		if base := int64(t.Base); err == nil && (o.last < base || o.last == own && own != base) {
			err = s.bucket.store.Delete(ctx, o.key)
		}
	}
	return err
}

func (s *Shipper) resume(ctx context.Context, t Timeline) error {
	l, err := s.bucket.list(ctx, s.cfg.Identity)
	if err != nil {
		return err
	}
	tip := l.tip()
	if tip.last > s.cfg.Committed() && s.cfg.CatchUp != nil && !s.cfg.CatchUp() {
		return errOtherShipper
	}
	asOf, committed := clock.Now(), s.cfg.Committed()
	if tip.last > committed {
		return s.alarm("is at %s, ahead of this server at %s, so this disk is an old copy", Zxid(tip.last), Zxid(committed))
	}
	theirs, err := s.bucket.labelOrZero(ctx, tip)
	if err != nil {
		return err
	}
	ours, err := findFingerprint(s.cfg.Logs, tip.last)
	if err != nil {
		return err
	}
	skipped, err := skipsOver(s.cfg.Logs, s.cfg.Floor, tip.last)
	if err != nil {
		return err
	}
	if theirs.LastTxn != "" && (skipped || ours != "" && ours != theirs.LastTxn) {
		return s.alarm("ends in a transaction %s that is not this server's", Zxid(tip.last))
	}
	base, err := s.bucket.labelOrZero(ctx, furthest(l.snapshots))
	if err != nil {
		return err
	}
	s.inherit(l, base.LastTime)
	if route := l.newestRoute(); theirs.Version == 0 || base.Version == 0 || reach(route) < tip.last {
		s.cfg.Logger.Warn("the bucket cannot restore its own tip; shipping a snapshot to repair that", "bucket", s.bucket.String())
		s.lastSnapshot.Store(0)
	}
	if tip.last < committed {
		// Any failure here only makes the next heartbeat claim less.
		if beat, err := s.bucket.Heartbeat(ctx, t); err == nil && int64(beat.Zxid) <= tip.last {
			asOf = beat.Time
		} else {
			asOf = theirs.LastTime
		}
	}
	s.attached(tip.last, asOf)
	return nil
}

// inherit has merges and snapshots go on from l, which another shipper may have written.
func (s *Shipper) inherit(l listing, snapshotTaken time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.recent, s.snapshotTaken = l, snapshotTaken
	s.lastSnapshot.Store(furthest(l.snapshots).last)
}

func (s *Shipper) attached(tip int64, asOf time.Time) {
	s.tail = cursor{zxid: tip}
	s.update(func(p *Progress) { p.Attached, p.Shipped, p.Time = true, tip, asOf })
}

// holdAlarm keeps an alarm raised, since later writes could hide its cause. It ends only
// if the bucket is emptied or this server is superseded.
func (s *Shipper) holdAlarm(ctx context.Context, alarm error) error {
	s.update(func(p *Progress) { p.Attached, p.Err = false, alarm })
	var logged time.Time
	return s.every(ctx, s.cfg.Heartbeat, nil, "heartbeat", func(ctx context.Context) error {
		if time.Since(logged) > repeatWarning {
			logged = time.Now()
			s.cfg.Logger.Error("ALARM: writes are not reaching the bucket", "error", alarm)
		}
		switch latest, err := s.bucket.Latest(ctx); {
		case errors.Is(err, ErrNoTimeline):
			return errTimelineChanged
		case err == nil:
			return s.bucket.CheckNotSuperseded(s.cfg.Identity, latest)
		default:
			return err
		}
	})
}
