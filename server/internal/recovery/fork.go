package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/fork"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/objectstore/archive"
	"github.com/paddock-zk/paddock/server/internal/datadir"
)

// fromBucket fills an empty disk. seen is the last zxid of data set aside.
func (r *Recovery) fromBucket(ctx context.Context, seen int64) (*image.Loader, error) {
	var t *tree.Tree
	err := r.persist(ctx, func() error {
		latest, err := r.Archive.Latest(ctx)
		if errors.Is(err, archive.ErrNoTimeline) {
			t, err = r.firstBoot(ctx)
		} else if err == nil {
			t, err = r.fork(ctx, latest, seen)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s holds no data, and the server cannot start from its bucket: %w", r.Dir.Snapshots.Path(""), err)
	}
	// What the directory knew was about a history that is no longer on it.
	if err := r.Dir.UpdateState(func(s *datadir.State) { s.Identity, s.SupersededIn = "", "" }); err != nil {
		return nil, err
	}
	return &image.Loader{Tree: t}, r.Dir.Install(t.Freeze())
}

func (r *Recovery) firstBoot(ctx context.Context) (*tree.Tree, error) {
	initialised, err := r.Archive.CheckEmpty(ctx)
	if errors.Is(err, archive.ErrNotEmpty) {
		if _, raced := r.Archive.Latest(ctx); raced == nil {
			return nil, waiting("another server has just started on " + r.Archive.String())
		}
	}
	if err != nil {
		return nil, err
	}
	if !initialised && !r.Dir.MayStartEmpty() {
		return nil, waiting(fmt.Sprintf("%s is empty and db.autocreate is false; check bucket.url, "+
			"or run 'paddock bucket init' with the same configuration to start a new cluster", r.Archive))
	}
	t, timeline := tree.New(), archive.Timeline{Identity: archive.NewIdentity(), Origin: archive.FirstBoot}
	fork.Stamp(t, timeline.Identity)
	if err := r.Archive.Create(ctx, timeline, fork.Snapshot(t.Freeze(), r.Config.Tree.Digest)); err != nil {
		return nil, err
	}
	r.Log.Info("started a new cluster in an empty bucket", "bucket", r.Archive.String(), "cluster", timeline.Cluster)
	return t, nil
}

func (r *Recovery) fork(ctx context.Context, from archive.Timeline, seen int64) (*tree.Tree, error) {
	beat, err := r.mayFork(ctx, from)
	if err != nil {
		return nil, err
	}
	var loader image.Loader
	reached, err := r.Archive.Restore(ctx, from, &loader)
	if err != nil {
		return nil, err
	}
	loader.Finish(r.Log)
	// A large restore takes long enough for the old server to come back.
	if err := r.checkStill(ctx, from, beat); err != nil {
		return nil, err
	}
	t, timeline := loader.Tree, archive.Timeline{Identity: from.Next(), Origin: archive.Recovered, ForkedAt: reached.Zxid}
	dropped, err := fork.Cut(t, seen)
	if err != nil {
		return nil, permanent{err}
	}
	fork.Stamp(t, timeline.Identity)
	if err := r.Archive.Create(ctx, timeline, fork.Snapshot(t.Freeze(), r.Config.Tree.Digest)); err != nil {
		return nil, err
	}
	// A server that came back during the upload stops at its next poll.
	if err := r.checkStill(ctx, from, beat); err != nil {
		r.Log.Warn("the last server may be back; giving it time to see the new timeline", "wait", r.twoBeats(beat), "reason", err)
		if err := sleep(ctx, r.twoBeats(beat)); err != nil {
			return nil, err
		}
	}
	r.Log.Info("restored from the bucket", "bucket", r.Archive.String(), "zxid", reached.Zxid, "time", reached.Time,
		"complete_as_of", beat.Time, "sealed", beat.Sealed, "sessions_expired", dropped, "new_timeline", timeline.Timeline)
	return t, nil
}

// mayFork returns from's last heartbeat if taking over unasked is safe.
func (r *Recovery) mayFork(ctx context.Context, from archive.Timeline) (beat archive.Heartbeat, err error) {
	cfg := r.Config.Bucket
	retired, err := r.Archive.IsRetired(ctx)
	if err != nil {
		return beat, err
	}
	if beat, err = r.Archive.Heartbeat(ctx, from); err != nil {
		return beat, err
	}
	loss := fmt.Sprintf("writes after %s (%s) may be lost", beat.Time.Format(time.RFC3339), beat.Zxid)
	if beat.Sealed {
		loss = fmt.Sprintf("its server stopped cleanly at %s (%s)", beat.Time.Format(time.RFC3339), beat.Zxid)
	}
	switch {
	case retired:
		return beat, waiting(fmt.Sprintf("%s is retired; correct bucket.url, or delete its %s to restore from it", r.Archive, archive.RetiredKey))
	case len(from.Voters) > 0:
		return beat, waiting(fmt.Sprintf("%s belongs to an ensemble of servers %v, and this server is standalone; correct bucket.url", r.Archive, from.Voters))
	case cfg.ManualRecovery:
		return beat, waiting(fmt.Sprintf("bucket.recovery is manual; to restore from %s, where %s, "+
			"run 'paddock serve' with -Dbucket.recovery=auto", r.Archive, loss))
	case beat.Sealed:
		return beat, nil
	case time.Since(beat.Time) > cfg.MaxLoss:
		return beat, waiting(fmt.Sprintf("%s is staler than bucket.maxLoss (%s): %s; to restore it anyway, "+
			"run 'paddock serve' with -Dbucket.maxLoss=%dh", r.Archive, cfg.MaxLoss, loss, int(time.Since(beat.Time).Hours())+2))
	}
	// Watching needs no agreement between two machines' clocks.
	twoBeats := r.twoBeats(beat)
	r.announce.Do(func() {
		r.Log.Info("the disk is empty; making sure that the bucket's last server has stopped", "bucket", r.Archive.String(), "wait", twoBeats)
	})
	if err := sleep(ctx, twoBeats); err != nil {
		return beat, err
	}
	return beat, r.checkStill(ctx, from, beat)
}

// twoBeats goes by the interval of the server that wrote beat, if beat gives it.
func (r *Recovery) twoBeats(beat archive.Heartbeat) time.Duration {
	return 2 * cmp.Or(time.Duration(beat.IntervalMs)*time.Millisecond, r.Config.Bucket.Heartbeat)
}

func (r *Recovery) checkStill(ctx context.Context, t archive.Timeline, before archive.Heartbeat) error {
	now, err := r.Archive.Heartbeat(ctx, t)
	if err == nil && !now.Written.Equal(before.Written) {
		return waiting(fmt.Sprintf("another server is still writing to %s; stop it, or give this one its own bucket.url", r.Archive))
	}
	return err
}
