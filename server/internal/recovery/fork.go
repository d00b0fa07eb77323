package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
)

// fromBucket fills a standalone server's empty disk. seen is the last zxid of data set aside.
func (r *Recovery) fromBucket(ctx context.Context, seen int64) (*tree.Loader, error) {
	var t *tree.Tree
	err := r.persist(ctx, func() error {
		f, err := r.planAlone(ctx, seen)
		if err == nil {
			t, err = f.Make(ctx, nil)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s holds no data, and the server cannot start from its bucket: %w", r.Dir.Snapshots.Path(""), err)
	}
	if err := r.Dir.ForgetIdentity(); err != nil {
		return nil, err
	}
	return &tree.Loader{Tree: t}, r.Dir.Install(t.Freeze())
}

// planAlone is [Recovery.Plan] for a standalone server.
func (r *Recovery) planAlone(ctx context.Context, seen int64) (*Fork, error) {
	latest, err := r.Bucket.Latest(ctx)
	if errors.Is(err, bucket.ErrNoTimeline) {
		return &Fork{r: r}, r.mayBegin(ctx)
	}
	if err != nil {
		return nil, err
	}
	beat, err := r.mayFork(ctx, latest, restoreCommand)
	if err != nil {
		return nil, err
	}
	return &Fork{r: r, from: &latest, beat: beat, seen: seen}, r.awaitStill(ctx, latest, beat, restoreCommand)
}

// mayBegin returns nil if a new cluster may start in the bucket.
func (r *Recovery) mayBegin(ctx context.Context) error {
	initialised, err := r.Bucket.CheckEmpty(ctx)
	if errors.Is(err, bucket.ErrNotEmpty) {
		if _, err := r.Bucket.Latest(ctx); err == nil {
			return waiting("another server has just started on " + r.Bucket.String())
		}
	}
	if err == nil && !initialised && !r.Dir.MayStartEmpty() {
		return waiting(fmt.Sprintf("%s is empty and db.autocreate is false; check bucket.url, "+
			"or run 'paddock bucket init' with the same configuration to start a new cluster", r.Bucket))
	}
	return err
}

// Fork is a timeline that is yet to be made.
type Fork struct {
	r    *Recovery
	from *bucket.Timeline // Nil for a first boot, which is a fork from nothing.
	beat bucket.Heartbeat
	seen int64 // The latest zxid that any disk may have reached.
}

// Make creates the timeline, and returns its base. Own is this disk's tree, or
// nil. Make takes that in place of the bucket's if it goes as far, and changes it.
func (f *Fork) Make(ctx context.Context, own *tree.Tree) (*tree.Tree, error) {
	r := f.r
	if f.from == nil {
		t, timeline := tree.New(), bucket.Timeline{Identity: bucket.NewIdentity(), Origin: bucket.FirstBoot}
		if err := f.create(ctx, t, timeline); err != nil {
			return nil, err
		}
		r.Log.Info("started a new cluster in an empty bucket", "bucket", r.Bucket.String(), "cluster", timeline.Cluster)
		return t, nil
	}
	t, reached, err := r.furthest(ctx, *f.from, own)
	if err != nil {
		return nil, err
	}
	// A large restore takes long enough for the old server to come back.
	if err := r.checkStill(ctx, *f.from, f.beat); err != nil {
		return nil, err
	}
	timeline := bucket.Timeline{Identity: f.from.Next(), Origin: bucket.Recovered, ForkedAt: reached.Zxid}
	dropped := t.Size().Sessions
	if err := f.create(ctx, t, timeline); err != nil {
		return nil, err
	}
	// A server that came back during the upload stops at its next poll.
	if err := r.checkStill(ctx, *f.from, f.beat); err != nil {
		wait := f.beat.Timeout(r.Config.Bucket.Heartbeat)
		r.Log.Warn("the last server may be back; giving it time to see the new timeline", "wait", wait, "reason", err)
		if err := base.Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
	if t == own {
		r.Log.Info("forked from this disk, which has all that the bucket has", "bucket", r.Bucket.String(), "zxid", reached.Zxid,
			"sessions_expired", dropped, "new_timeline", timeline.Timeline)
	} else {
		r.Log.Info("restored from the bucket", "bucket", r.Bucket.String(), "zxid", reached.Zxid, "time", reached.Time,
			"complete_as_of", f.beat.Time, "sealed", f.beat.Sealed, "sessions_expired", dropped, "new_timeline", timeline.Timeline)
	}
	return t, nil
}

// furthest returns own, or else what the bucket restores.
func (r *Recovery) furthest(ctx context.Context, from bucket.Timeline, own *tree.Tree) (*tree.Tree, bucket.Point, error) {
	if own != nil && own.Zxid() != 0 {
		if tip, err := r.tip(ctx, from); err != nil || own.Zxid() >= int64(tip.Zxid) {
			return own, bucket.Point{Zxid: bucket.Zxid(own.Zxid())}, err
		}
	}
	return r.restore(ctx, from)
}

func (f *Fork) create(ctx context.Context, t *tree.Tree, timeline bucket.Timeline) error {
	r := f.r
	timeline.Voters = r.voters()
	// A member that is cut short must know its own timeline again: only it can found that one.
	if r.Config.Ensemble != nil {
		if err := r.Dir.BeginFork(timeline.ID); err != nil {
			return err
		}
	}
	_, err := r.Bucket.Fork(ctx, timeline, t, f.seen, r.Config.Tree.Digest)
	if errors.Is(err, bucket.ErrEpochsExhausted) {
		return permanent{err}
	}
	return err
}

// Resume returns the base of the timeline that this member was making when it
// was cut short, or nil if that never came to be the latest.
func (r *Recovery) Resume(ctx context.Context) (*tree.Tree, error) {
	latest, err := r.Bucket.Latest(ctx)
	if errors.Is(err, bucket.ErrNoTimeline) || err == nil && latest.ID != r.Dir.State().Forking {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	t, _, err := r.restore(ctx, latest)
	if err == nil {
		r.Log.Info("going on with the timeline that this server began", "timeline", latest.Timeline)
	}
	return t, err
}
