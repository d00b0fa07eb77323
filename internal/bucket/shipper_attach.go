package bucket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/base/clock"
)

// This file finds where a server's history joins the bucket's.

// quickAttaches is how often a shipper attaches in a row before it slows down, as it must if a store drops its claims.
const quickAttaches = 4

// awaitFloor gives the last shipper up to a heartbeat to ship what this member got only in a
// snapshot. A claim would cut that one short, and leave a gap.
func (s *Shipper) awaitFloor(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Heartbeat)
	defer cancel()
	for {
		seen, err := s.bucket.Sight(ctx)
		if err != nil || seen.Timeline.ID != s.cfg.Identity.ID {
			return
		}
		pulse, err := s.bucket.Pulse(ctx, seen)
		if err != nil || int64(pulse.Tip) >= s.cfg.Floor || pulse.Heartbeat.Sealed || !pulse.Heartbeat.IsLive(s.cfg.Heartbeat) ||
			base.Sleep(ctx, min(s.cfg.Interval, s.cfg.Heartbeat/4)) != nil {
			return
		}
	}
}

// attach makes this shipper the bucket's owner. It begins the timeline there if the bucket lacks it.
func (s *Shipper) attach(ctx context.Context) error {
	if alarm := s.cfg.Alarm(); alarm != "" {
		return fmt.Errorf("%w: %s", ErrAlarm, alarm)
	}
	if err := base.Sleep(ctx, s.attaches.Reserve().Delay()); err != nil {
		return err
	}
	id, asked := s.cfg.Identity, time.Now()
	h, err := s.bucket.head(ctx)
	isEmpty := errors.Is(err, ErrNoTimeline)
	switch latest := h.Timeline; {
	case err != nil && !isEmpty:
		return err
	case isEmpty:
	case latest.Cluster != id.Cluster:
		return s.alarm("belongs to cluster %s, and this server to %s", latest.Cluster, id.Cluster)
	case latest.Timeline > id.Timeline:
		return s.bucket.CheckNotSuperseded(id, latest)
	case latest.Timeline == id.Timeline && latest.ID != id.ID:
		return s.alarm("has another timeline %d than this server's", id.Timeline)
	}
	switch {
	case s.hasLostClaim(h):
		return s.heal(ctx, asked, h)
	case h.Timeline.ID != id.ID:
		before, err := s.checkMayBegin(ctx, asked, h)
		if err != nil {
			return err
		}
		return s.begin(ctx, before)
	}
	if err := s.checkMayClaim(ctx, asked, h); err != nil {
		return err
	}
	return s.resume(ctx, h)
}

func (s *Shipper) alarm(format string, args ...any) error {
	return fmt.Errorf("%w: %s %s: %s", ErrAlarm, s.bucket, fmt.Sprintf(format, args...), twoHistoriesRemedy)
}

// checkMayBegin keeps a bucket whose objects have vanished for the owner that this shipper has seen there, and
// one with an earlier timeline for an owner that goes on with that. It returns what it saw of the earlier timeline.
func (s *Shipper) checkMayBegin(ctx context.Context, asked time.Time, h head) (before Pulse, err error) {
	switch own := s.ownership(); {
	case own.wasReplaced && s.cfg.Leads && s.cfg.CatchUp():
		err = s.alarm("was claimed by another server, and has lost its records since")
	case own.wasReplaced && s.cfg.Leads:
		err = errOtherShipper
	case h.Timeline.ID != "": // This server forked while it used another prefix, or its timeline has vanished.
		return s.checkOwnerHasStopped(ctx, asked, h)
	case !own.rivalSince.IsZero() && s.bucket.watch.observe(asked, h, listing{}).StillFor < h.Timeout(s.cfg.Heartbeat):
		err = fmt.Errorf("%w, perhaps: its claim has vanished, and it may claim afresh", errOwned)
	}
	return before, err
}

// begin gives the timeline a record, and a base unless it has kept one, if the bucket
// is still as it was before. The shipper then attaches as to any other.
func (s *Shipper) begin(ctx context.Context, before Pulse) error {
	voters, _ := s.cfg.Members()
	t := Timeline{Identity: s.cfg.Identity, Origin: Adopted, ForkedAt: before.Tip, Voters: voters}
	options := ForkOptions{Server: s.cfg.Server, Unowned: s.cfg.Readers().SomeCannot}
	options.Confirm = func(_ context.Context, now Pulse) error {
		if now.Timeline.ID != before.Timeline.ID || now.Heartbeat.Claim != before.Heartbeat.Claim || now.Tip > before.Tip {
			return errOvertaken
		}
		return nil
	}
	l, err := s.bucket.list(ctx, t.Identity, Heartbeat{})
	if err != nil {
		return err
	}
	if len(l.snapshots) > 0 {
		s.mayBeMixed = l.hasSeveralWriters()
		err = s.bucket.found(ctx, t, l, options)
	} else {
		var snapshot Snapshot
		if snapshot, err = s.takeSnapshot(true); err == nil {
			err = s.bucket.Create(ctx, t, snapshot, options)
		}
	}
	if err == nil {
		s.cfg.Logger.Info("began a timeline from this server's data", "bucket", s.bucket.String(), "timeline", t.Timeline)
	} else if !errors.Is(err, errOvertaken) {
		return err
	}
	return errReattach
}

// resume claims first and reads the tip second, so that no other writer can move it meanwhile.
func (s *Shipper) resume(ctx context.Context, h head) (err error) {
	isOwned := h.Version == formatVersion || s.cfg.Readers().AllCan
	// Clients wait for a change of leader. A shipper that claims afresh may have gone past its slots, with a snapshot.
	slotsOnly := h.Slot != 0 && s.claim().Claim == 0
	deposed := succession{beat: h.Heartbeat}
	if isOwned {
		deposed, err = s.depose(ctx, h, slotsOnly)
	} else {
		deposed.listing, err = s.bucket.list(ctx, s.cfg.Identity, h.Heartbeat)
	}
	if err != nil {
		return err
	}
	l, beat := deposed.listing, deposed.beat
	asOf, committed := clock.Now(), s.cfg.Committed()
	if err := s.checkHistory(ctx, l, beat); err != nil {
		return err
	}
	// Objects may have vanished, but the history never goes back.
	tip := max(l.tip().last, int64(beat.Zxid))
	if tip < committed {
		asOf = beat.Time
	}
	next := claim{Heartbeat: Heartbeat{Version: unownedVersion}, Timeline: h.Timeline, Previous: h.Previous}
	if isOwned {
		next.Heartbeat = deposed.successor()
	}
	if h.Version < next.Version { // A release that cannot see this writer's objects must first have cause to refuse the bucket.
		unclaimed := claim{Heartbeat: Heartbeat{Version: next.Version}, Timeline: h.Timeline} // The claim may yet fail.
		if err := s.bucket.putTimelineRecord(ctx, unclaimed); err != nil {
			return err
		}
	}
	s.mayBeMixed = s.mayBeMixed || h.Claim == 0 && h.Version == formatVersion && l.hasSeveralWriters()
	if s.inheritance = &l; slotsOnly {
		s.inheritance = nil
	}
	return s.becomeOwner(ctx, next, tip, asOf, beat.Sync)
}

// checkHistory requires that the bucket holds a prefix of this server's history.
func (s *Shipper) checkHistory(ctx context.Context, l listing, beat Heartbeat) error {
	tip := l.tip()
	known := max(tip.last, int64(beat.Zxid))
	if known > s.cfg.Committed() && !s.cfg.CatchUp() {
		return errOtherShipper
	}
	if committed := s.cfg.Committed(); known > committed {
		s.update(func(p *Progress) { p.Ahead = known })
		return s.alarm("is at %s, ahead of this server at %s, so this disk is an old copy", Zxid(known), Zxid(committed))
	}
	theirs, err := s.bucket.labelOrZero(ctx, tip)
	if err != nil {
		return err
	}
	hasParted, err := s.hasPartedFrom(tip, theirs)
	if err == nil && hasParted {
		err = s.alarm("ends in a transaction %s that is not this server's", Zxid(tip.last))
	}
	return err
}

// inherit has merges and snapshots go on from what earlier writers have left, and repairs a tip that cannot be restored.
func (s *Shipper) inherit(ctx context.Context) error {
	own := s.claim() // Its zxid is still the tip that it took over.
	if s.inheritance == nil {
		l, err := s.bucket.list(ctx, s.cfg.Identity, s.heartbeat(own).Heartbeat)
		if err != nil {
			return err
		}
		s.inheritance = &l
		s.update(func(*Progress) { s.own.Ends = l.keepEnds(own.Ends) })
	}
	l := s.inheritance.without(func(o objectInfo) bool { return o.last > int64(own.Zxid) })
	newest, snapshotErr := s.bucket.labelOrZero(ctx, furthest(l.snapshots))
	tip, tipErr := s.bucket.labelOrZero(ctx, l.tip())
	if err := cmp.Or(snapshotErr, tipErr); err != nil {
		return err
	}
	isWhole := newest.Version != 0 && tip.Version != 0 && l.restores(int64(own.Zxid))
	s.update(func(*Progress) {
		// It has been shipping meanwhile.
		s.recent = listing{snapshots: append(l.snapshots, s.recent.snapshots...), segments: append(l.segments, s.recent.segments...)}
		s.snapshotTaken, s.inheritance = newest.LastTime, nil
		s.lastSnapshot.Store(furthest(s.recent.snapshots).last)
	})
	s.noteUnindexed(totalSize(l.segments) * usualCompression)
	if !isWhole {
		s.reportLoss("the bucket cannot restore its own tip; shipping a snapshot to repair that")
	} else if s.mayBeMixed {
		s.reportLoss("the bucket has lost its claims, so what a replaced server wrote may seem to count; shipping a snapshot to start from")
	}
	s.mayBeMixed = false
	return nil
}
