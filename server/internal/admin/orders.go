package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/status"
)

// lastReplies is how long a rebalance waits, beyond its spread, for connections that have requests in flight.
const lastReplies = 2 * time.Second

// Orders carries out a superuser's orders to this member, from either port.
type Orders struct {
	*status.Reporter
	Log *slog.Logger
	// Life ends as the server begins to stop. Nothing may then undo the drain that a stop is.
	Life context.Context

	mu           sync.Mutex // One order at a time.
	dismissal    base.TaskGroup
	isDismissing atomic.Bool
	dismissed    atomic.Int64
}

// Close must follow the end of Life.
func (o *Orders) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dismissal.Stop()
}

// Status is what a server that serves says of itself. Console is its console's URL.
func (o *Orders) Status(applied int64, console string) health.Status {
	s := health.Status{Bucket: o.Shipped(applied), Console: console}
	if e := o.Config.Ensemble; o.Member() != nil {
		// IsDismissing is read first, so that the counts are final if it is false.
		s.Duties = &health.Duties{ID: e.ID, Priority: e.Priority, LeaderServes: e.LeaderServes, IsDismissing: o.isDismissing.Load()}
		s.Duties.Clients, s.Duties.Dismissed = o.Port.Clients(), int(o.dismissed.Load())
	}
	return s
}

// obey is for a superuser.
func (o *Orders) obey(order health.Order, who *auth.Principal) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	m, by := o.Member(), auth.Author(who.Proofs())
	log := o.Log.With("by", by.String())
	if order.Over == health.Briskly {
		order.Over = port.BriskSpread(cmp.Or(order.Dismiss, o.Port.Clients()), health.MaxBriskSpread)
	}
	switch {
	case m == nil:
		return errors.New("it is no member of an ensemble")
	case order.Member != o.Config.Ensemble.ID:
		return fmt.Errorf("its address leads to server %d; check the client addresses of the server lines", o.Config.Ensemble.ID)
	case o.Life.Err() != nil:
		return errors.New("it is stopping")
	case order.HandOver != nil:
		var to any = *order.HandOver
		if to == ensemble.AnyVoter {
			to = "any"
		}
		log.Warn("asking for a change of leader for a superuser", "to", to)
		_, err := m.HandOver(o.Life, *order.HandOver)
		return err
	case order.Undrain:
		log.Warn("ending a drain for a superuser")
		o.dismissal.Stop()
		m.Undrain()
	case order.Drain:
		log.Warn("draining for a superuser", "over", order.Over)
		o.Port.SetDraining(true) // It shows by the time of the answer.
		o.dismiss(func(ctx context.Context) int { return m.Drain(ctx, order.Over) })
	case order.Dismiss > 0 && o.Port.IsDraining():
		return errors.New("it has been drained meanwhile")
	case order.Dismiss > 0:
		log.Warn("ending connections for a superuser's rebalance", "count", order.Dismiss, "over", order.Over)
		o.dismiss(func(ctx context.Context) int {
			ctx, cancel := context.WithTimeout(ctx, order.Over+lastReplies)
			defer cancel()
			return o.Port.Dismiss(ctx, order.Dismiss, order.Over)
		})
	}
	return nil
}

// dismiss replaces the dismissal that is under way. It outlasts its caller, who may be interrupted.
func (o *Orders) dismiss(run func(context.Context) (gone int)) {
	o.dismissal.Stop()
	o.isDismissing.Store(true)
	o.dismissal.Start(func(ctx context.Context) {
		o.dismissed.Add(int64(run(ctx)))
		o.isDismissing.Store(false)
	})
}
