package recovery

import (
	"context"
	"errors"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
)

// Fork creates the timeline that the machine has decided on, and returns its base.
// Own is this disk's tree, or nil; Fork changes it if it becomes the base. Seen is
// the latest zxid that any disk may have reached.
func (r *Recovery) Fork(ctx context.Context, own *tree.Tree, seen int64) (*tree.Tree, error) {
	if r.latest.Timeline == 0 {
		t, timeline := tree.New(), bucket.Timeline{Identity: bucket.NewIdentity(), Origin: bucket.FirstBoot}
		if err := r.create(ctx, t, timeline, seen); err != nil {
			return nil, err
		}
		r.Log.Info("started a new cluster in an empty bucket", "bucket", r.Bucket.String(), "cluster", timeline.Cluster)
		return t, nil
	}
	t, reached, err := r.furthest(ctx, own)
	if err != nil {
		return nil, err
	}
	// A large restore takes long enough for the old server to come back.
	if err := r.checkStill(ctx); err != nil {
		return nil, err
	}
	timeline := bucket.Timeline{Identity: r.latest.Next(), Origin: bucket.Recovered, ForkedAt: reached.Zxid}
	beat, dropped := r.machine.Bucket.Heartbeat, t.Size().Sessions
	if err := r.create(ctx, t, timeline, seen); err != nil {
		return nil, err
	}
	// A server that came back during the upload stops at its next poll.
	if err := r.checkStill(ctx); err != nil {
		r.Log.Warn("the last server may be back; giving it time to see the new timeline", "wait", beat.Timeout, "reason", err)
		if err := base.Sleep(ctx, beat.Timeout); err != nil {
			return nil, err
		}
	}
	if t == own {
		r.Log.Info("forked from this disk, which has all that the bucket has", "bucket", r.Bucket.String(), "zxid", reached.Zxid,
			"sessions_expired", dropped, "new_timeline", timeline.Timeline)
	} else {
		r.Log.Info("restored from the bucket", "bucket", r.Bucket.String(), "zxid", reached.Zxid, "time", reached.Time,
			"complete_as_of", beat.Time, "sealed", beat.IsSealed, "sessions_expired", dropped, "new_timeline", timeline.Timeline)
	}
	return t, nil
}

func (r *Recovery) checkStill(ctx context.Context) error {
	beat, err := r.readHeartbeat(ctx)
	if err != nil {
		return err
	}
	return r.machine.CheckStill(beat)
}

// furthest returns own, or else what the bucket restores.
func (r *Recovery) furthest(ctx context.Context, own *tree.Tree) (*tree.Tree, bucket.Point, error) {
	if own != nil && own.Zxid() != 0 {
		if tip, err := r.tip(ctx); err != nil || rules.ForksFromDisk(own.Zxid(), int64(tip.Zxid)) {
			return own, bucket.Point{Zxid: bucket.Zxid(own.Zxid())}, err
		}
	}
	return r.restore(ctx)
}

func (r *Recovery) create(ctx context.Context, t *tree.Tree, timeline bucket.Timeline, seen int64) error {
	timeline.Voters = r.Members().Voters()
	// A member that is cut short must know its own timeline again: only it can found that one.
	if r.Config.Ensemble != nil {
		if err := r.Dir.BeginFork(timeline.ID); err != nil {
			return err
		}
	}
	_, err := r.Bucket.Fork(ctx, timeline, t, seen, r.Config.Tree.Digest)
	if errors.Is(err, bucket.ErrEpochsExhausted) {
		return permanent{err}
	}
	return err
}

// Resume returns the base of the timeline that this member created before it was cut short.
func (r *Recovery) Resume(ctx context.Context) (*tree.Tree, error) {
	t, _, err := r.restore(ctx)
	if err == nil {
		r.Log.Info("going on with the timeline that this server began", "timeline", r.latest.Timeline)
	}
	return t, err
}
