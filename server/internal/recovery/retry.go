package recovery

import (
	"context"
	"errors"
	"slices"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/objectstore"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
)

func isWaiting(err error) bool {
	_, ok := errors.AsType[rules.Waiting](err)
	return ok
}

// permanent is a failure that no retry will cure.
type permanent struct{ error }

func (p permanent) Unwrap() error { return p.error }

func isPermanent(err error) bool {
	_, marked := errors.AsType[permanent](err)
	return marked || slices.ContainsFunc([]error{
		objectstore.ErrNoBucket, objectstore.ErrDenied,
		bucket.ErrDamaged, bucket.ErrTooNew, bucket.ErrNotEmpty, bucket.ErrNoTimeline,
	}, func(target error) bool { return errors.Is(err, target) })
}

// retry repeats step until it succeeds, fails for good, or ctx ends.
func (r *Recovery) retry(ctx context.Context, step func() error) error {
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
		if base.Sleep(ctx, r.machine.RetryPause()) != nil {
			return errors.Join(ctx.Err(), last)
		}
	}
}
