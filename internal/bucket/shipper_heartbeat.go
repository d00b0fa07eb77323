package bucket

import (
	"cmp"
	"context"
	"errors"

	"github.com/paddock-zk/paddock/internal/base/clock"
)

// Seal records that the history ends with what [Shipper.Drain] shipped, unless
// the bucket shows that it went on.
func (s *Shipper) Seal(ctx context.Context) {
	err := s.retry(ctx, "heartbeat", func(ctx context.Context) error {
		if !s.Progress().Attached {
			return nil
		}
		l, err := s.bucket.list(ctx, s.cfg.Identity)
		if err != nil || l.tip().last != s.Progress().Shipped {
			return err
		}
		return s.beat(ctx, true)
	})
	if err != nil {
		s.cfg.Logger.Warn("the bucket has every write, but its heartbeat is not sealed", "error", cmp.Or(s.Progress().Err, err))
	}
}

// checkOwnTimeline makes sure that the newest timeline is still this server's. It reads
// the whole record, not just its number: the bucket may have been emptied and
// taken by another cluster since the last beat.
func (s *Shipper) checkOwnTimeline(ctx context.Context) (Timeline, error) {
	latest, err := s.bucket.Latest(ctx)
	if errors.Is(err, ErrNoTimeline) || err == nil && latest.ID != s.cfg.Identity.ID {
		return latest, errTimelineChanged
	}
	return latest, err
}

func (s *Shipper) pollAndBeat(ctx context.Context) error {
	if _, err := s.checkOwnTimeline(ctx); err != nil {
		return err
	}
	return s.beat(ctx, false)
}

func (s *Shipper) beat(ctx context.Context, sealed bool) error {
	p := s.Progress()
	voters, members := s.cfg.Members()
	return s.bucket.putRecord(ctx, heartbeatKey(s.cfg.Identity.Timeline), Heartbeat{
		Version: formatVersion, Zxid: Zxid(p.Shipped), Time: p.Time.UTC(),
		Written: clock.Now().UTC(), IntervalMs: s.cfg.Heartbeat.Milliseconds(), Sealed: sealed,
		Voters: voters, Members: members,
	})
}
