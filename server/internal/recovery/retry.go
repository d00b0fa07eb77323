package recovery

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/objectstore"
)

// waiting is a reason not to go on yet, with what an operator can do about it.
type waiting string

func (w waiting) Error() string { return string(w) }

func isWaiting(err error) bool {
	_, ok := errors.AsType[waiting](err)
	return ok
}

// permanent is a failure that no retry will cure.
type permanent struct{ error }

func isPermanent(err error) bool {
	_, marked := errors.AsType[permanent](err)
	return marked || slices.ContainsFunc([]error{
		objectstore.ErrNoBucket, objectstore.ErrDenied,
		bucket.ErrDamaged, bucket.ErrTooNew, bucket.ErrNotEmpty, bucket.ErrNoTimeline,
	}, func(target error) bool { return errors.Is(err, target) })
}

// PauseAfter is how long to leave the bucket alone after err, given the pause before.
// It grows while err is one that only an operator can cure: each try may fetch the whole tree.
func (r *Recovery) PauseAfter(err error, before time.Duration) time.Duration {
	if isPermanent(err) {
		return min(max(2*before, r.retryPause()), time.Minute)
	}
	return r.retryPause()
}

// retryPause is how long to leave the bucket alone after a reason to wait.
func (r *Recovery) retryPause() time.Duration { return min(r.Config.Bucket.Heartbeat, 2*time.Second) }

// persist repeats step until it succeeds, fails for good, or ctx ends.
func (r *Recovery) persist(ctx context.Context, step func() error) error {
	defer r.Wait.Set(nil)
	var last error
	for {
		err := step()
		if err == nil || isPermanent(err) {
			return err
		}
		if ctx.Err() == nil {
			r.Wait.Report(r.Log, err, 0)
			last = err
		}
		if base.Sleep(ctx, r.retryPause()) != nil {
			return errors.Join(ctx.Err(), last)
		}
	}
}
