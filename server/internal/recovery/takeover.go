package recovery

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/bucket"
)

// This file decides whether a timeline may be taken over unasked.

const restoreCommand = "run 'paddock restore --config FILE'"

// mayFork returns from's last heartbeat if nothing but a live server forbids a
// fork. goOn is the command by which an operator can overrule it.
func (r *Recovery) mayFork(ctx context.Context, from bucket.Timeline, goOn string) (beat bucket.Heartbeat, err error) {
	cfg := r.Config.Bucket
	retired, err := r.Bucket.IsRetired(ctx)
	if err != nil {
		return beat, err
	}
	if beat, err = r.Bucket.Heartbeat(ctx, from); err != nil {
		return beat, err
	}
	loss := fmt.Sprintf("writes after %s (%s) may be lost", beat.Time.Format(time.RFC3339), beat.Zxid)
	if beat.Sealed {
		loss = fmt.Sprintf("its server stopped cleanly at %s (%s)", beat.Time.Format(time.RFC3339), beat.Zxid)
	}
	theirs := beat.Voters
	if from.Origin == bucket.Operator {
		theirs = from.Voters
	}
	switch {
	case retired:
		return beat, waiting(fmt.Sprintf("%s is retired; correct bucket.url, or delete its %s to restore from it", r.Bucket, bucket.RetiredKey))
	case !slices.Equal(theirs, r.voters()):
		return beat, waiting(fmt.Sprintf("%s belongs to %s, and this is %s; correct bucket.url, or to take it over, where %s, %s",
			r.Bucket, describeVoters(theirs), describeVoters(r.voters()), loss, goOn))
	case from.Origin == bucket.Operator: // The operator has accepted the loss.
		return beat, nil
	case cfg.ManualRecovery:
		return beat, waiting(fmt.Sprintf("bucket.recovery is manual; to restore from %s, where %s, %s, "+
			"or start with -Dbucket.recovery=auto", r.Bucket, loss, goOn))
	case !beat.Sealed && clock.Since(beat.Time) > cfg.MaxLoss:
		return beat, waiting(fmt.Sprintf("%s is staler than bucket.maxLoss (%s): %s; to restore it anyway, %s, "+
			"or start with -Dbucket.maxLoss=%dh", r.Bucket, cfg.MaxLoss, loss, goOn, int(clock.Since(beat.Time).Hours())+2))
	}
	return beat, nil
}

func describeVoters(ids []int64) string {
	if len(ids) == 0 {
		return "a standalone server"
	}
	return fmt.Sprint("an ensemble of servers ", ids)
}

// awaitStill checks that from's server has stopped, and that the store can settle a race between two forks.
func (r *Recovery) awaitStill(ctx context.Context, from bucket.Timeline, beat bucket.Heartbeat, goOn string) error {
	if err := r.checkStopped(ctx, from, beat); err != nil {
		return err
	}
	if from.Origin == bucket.Operator {
		return nil
	}
	conditional, err := r.isConditional(ctx)
	if err == nil && !conditional {
		err = waiting(fmt.Sprintf("%s has no conditional writes, so two servers could both take it over; "+
			"make sure that no other runs on it, and %s", r.Bucket, goOn))
	}
	return err
}

// checkStopped watches a heartbeat that is not sealed, which needs no agreement between two machines' clocks.
func (r *Recovery) checkStopped(ctx context.Context, from bucket.Timeline, beat bucket.Heartbeat) error {
	if beat.Sealed {
		return nil
	}
	wait := beat.Timeout(r.Config.Bucket.Heartbeat)
	r.announce.Do(func() {
		r.Log.Info("making sure that the bucket's last server has stopped", "bucket", r.Bucket.String(), "wait", wait)
	})
	if !r.isLive { // Otherwise mntr would flicker between two reasons.
		r.Wait.Set(waiting("making sure that the last server of " + r.Bucket.String() + " has stopped"))
	}
	if err := base.Sleep(ctx, wait); err != nil {
		return err
	}
	err := r.checkStill(ctx, from, beat)
	r.isLive = err != nil
	return err
}

// isConditional asks the store once.
func (r *Recovery) isConditional(ctx context.Context) (bool, error) {
	if r.conditional == nil {
		conditional, err := r.Bucket.Probe(ctx, "fork")
		if err != nil {
			return false, err
		}
		r.conditional = &conditional
	}
	return *r.conditional, nil
}

// checkStill returns nil if t's heartbeat has not moved since before.
func (r *Recovery) checkStill(ctx context.Context, t bucket.Timeline, before bucket.Heartbeat) error {
	now, err := r.Bucket.Heartbeat(ctx, t)
	if err == nil && !now.Written.Equal(before.Written) {
		return waiting(fmt.Sprintf("another server is still writing to %s; stop it, or give this one its own bucket.url", r.Bucket))
	}
	return err
}
