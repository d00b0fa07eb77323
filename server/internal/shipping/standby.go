package shipping

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/internal/tree"
)

// This file follows the bucket while another server ships to it, or should.

// heard is what a standby has learned from the heartbeat.
type heard struct {
	bucket.Progress
	fault health.Fault
	// movedAt is by this server's own clock, so that no skew looks like a stall.
	movedAt time.Time
}

// StandBy follows the bucket between turns, until ctx ends. So purge knows which logs
// the next turn will need, and a server hears that it is superseded, or that shipping fails.
func (s *Shipping) StandBy(ctx context.Context) {
	s.pollHeartbeat(ctx)
	base.Every(ctx, s.Config.Bucket.Heartbeat, func() { s.pollHeartbeat(ctx) })
}

// pollHeartbeat logs no failure of the bucket: the shipper and the probe report those.
func (s *Shipping) pollHeartbeat(ctx context.Context) {
	if _, ships := s.Progress(); ships {
		return
	}
	id, err := bucket.ParseIdentity([]byte(s.Dir.State().Identity))
	if err != nil {
		return
	}
	latest, beat, err := s.Bucket.Head(ctx)
	if err == nil {
		if err := s.Bucket.CheckNotSuperseded(id, latest); err != nil {
			s.Superseded(id, err)
			return
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	was, h := s.heard, &s.heard
	switch h.fault = ""; {
	case errors.Is(err, bucket.ErrNoTimeline):
	case err != nil:
		h.fault = health.FaultOf(err)
	case latest.ID == id.ID:
		h.Progress = bucket.Progress{Attached: true, Shipped: int64(beat.Zxid), Time: beat.Time, Sync: beat.Sync}
	case latest.Cluster != id.Cluster:
		h.Progress, h.fault = bucket.Progress{}, health.FaultAlarm
	default:
		h.Progress = bucket.Progress{}
	}
	if h.movedAt.IsZero() || !h.Time.Equal(was.Time) || h.Shipped != was.Shipped {
		h.movedAt = time.Now()
	} else if h.fault == "" && s.isStalledSince(h.movedAt) {
		if h.fault = health.FaultStalled; was.fault != h.fault {
			s.Prober.ProbeNow() // What keeps the shipper from writing will most likely keep this server too.
		}
	}
}

func (s *Shipping) isStalledSince(moved time.Time) bool {
	return !moved.IsZero() && time.Since(moved) > s.Config.Bucket.StallTime()
}

// Fault returns why writes are not reaching the bucket, as far as this server can tell.
func (s *Shipping) Fault() health.Fault {
	switch p, ships := s.Progress(); {
	case ships && p.Err == nil && p.Attached && s.isStalledSince(p.Confirmed): // A call that hangs takes long to fail.
		return health.FaultStalled
	case ships:
		return health.FaultOf(p.Err)
	}
	if bucket.StampOf(s.State.Data(tree.IdentityPath)).AlarmAbout(s.Bucket) != "" {
		return health.FaultAlarm
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if fault := s.heard.fault; fault != health.FaultStalled && (fault != "" || !s.isStalledSince(s.heard.movedAt)) { // A poll may hang.
		return fault
	}
	return cmp.Or(s.Prober.Result().Fault, health.FaultStalled)
}
