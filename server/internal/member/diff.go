package member

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/storage"
	"github.com/paddock-zk/paddock/wal"
)

// bucketWaitDivisor gives the bucket a quarter of initLimit, which leaves the rest for a snapshot.
const bucketWaitDivisor = 4

func (r replica) FindDiff(theirs, upTo int64, fraction float64) (ensemble.Diff, error) {
	maxBytes := int64(fraction * float64(storage.SnapshotBytes(r.State.Size())))
	diff, err := r.Store.FindDiff(theirs, upTo, maxBytes)
	if err == nil || r.Shipping == nil || theirs == 0 || errors.Is(err, ensemble.ErrLongDiff) {
		return diff, err
	}
	diff, bucketErr := r.findBucketDiff(theirs, upTo, maxBytes)
	if bucketErr != nil {
		return diff, fmt.Errorf("%w, and the bucket is no help: %w", err, bucketErr)
	}
	return diff, nil
}

// findBucketDiff takes from the bucket what the logs lack.
func (m *Member) findBucketDiff(theirs, upTo, maxBytes int64) (ensemble.Diff, error) {
	if _, hasFailed := m.failedDiffs.LoadAndDelete(theirs); hasFailed {
		return ensemble.Diff{}, errors.New("the last DIFF from it broke off")
	}
	stamp, err := m.Shipping.TrustedStamp()
	if err != nil {
		return ensemble.Diff{}, err
	}
	initLimit := time.Duration(m.Config.Ensemble.InitLimit) * m.Config.Ensemble.Tick
	// Nothing says that a learner has gone before its DIFF was read.
	ctx, giveUp := context.WithCancel(m.running)
	time.AfterFunc(initLimit, giveUp)
	diff, err := m.Store.FindJoinedDiff(ctx, theirs, upTo, maxBytes, func(join wal.Record, maxBytes int64, add func(wal.Record) error) (wal.Record, error) {
		ctx, cancel := context.WithTimeout(ctx, initLimit/bucketWaitDivisor)
		defer cancel()
		base, err := m.Shipping.Bucket.ReadDiff(ctx, bucket.DiffRequest{Stamp: stamp, Theirs: theirs, Join: join, MaxBytes: maxBytes}, add)
		if err == nil {
			m.Log.Info("a DIFF begins in the bucket", "from", zxid.Hex(base.Zxid()), "to", zxid.Hex(join.Zxid()))
		} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("it took more than a quarter of initLimit: %w", err)
		}
		return base, err
	})
	if err != nil {
		return diff, err
	}
	read := diff.Read
	diff.Read = func(upTo int64, visit func(ensemble.Entry) error) error {
		err := read(upTo, visit)
		if err != nil {
			m.failedDiffs.Store(theirs, true)
		}
		return err
	}
	return diff, nil
}
