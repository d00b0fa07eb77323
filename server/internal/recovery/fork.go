package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/fork"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/wake"
	"github.com/paddock-zk/paddock/objectstore/archive"
	"github.com/paddock-zk/paddock/server/internal/datadir"
)

// fromBucket fills a standalone server's empty disk. seen is the last zxid of data set aside.
func (r *Recovery) fromBucket(ctx context.Context, seen int64) (*image.Loader, error) {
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
	// What the directory knew was about a history that is no longer on it.
	if err := r.Dir.UpdateState(func(s *datadir.State) { s.Identity, s.SupersededIn = "", "" }); err != nil {
		return nil, err
	}
	return &image.Loader{Tree: t}, r.Dir.Install(t.Freeze())
}

func (r *Recovery) planAlone(ctx context.Context, seen int64) (*Fork, error) {
	latest, err := r.Archive.Latest(ctx)
	if errors.Is(err, archive.ErrNoTimeline) {
		return &Fork{r: r}, r.mayBegin(ctx)
	} else if err != nil {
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
	initialised, err := r.Archive.CheckEmpty(ctx)
	if errors.Is(err, archive.ErrNotEmpty) {
		if _, raced := r.Archive.Latest(ctx); raced == nil {
			return waiting("another server has just started on " + r.Archive.String())
		}
	}
	if err == nil && !initialised && !r.Dir.MayStartEmpty() {
		return waiting(fmt.Sprintf("%s is empty and db.autocreate is false; check bucket.url, "+
			"or run 'paddock bucket init' with the same configuration to start a new cluster", r.Archive))
	}
	return err
}

// Fork is a timeline that is yet to be made.
type Fork struct {
	r    *Recovery
	from *archive.Timeline // Nil for a first boot, which is a fork from nothing.
	beat archive.Heartbeat
	seen int64 // The latest zxid that any disk may have reached.
}

// Make creates the timeline, and returns its base. Own is this disk's tree, or
// nil. Make takes that in place of the bucket's if it goes as far, and changes it.
func (f *Fork) Make(ctx context.Context, own *tree.Tree) (*tree.Tree, error) {
	r := f.r
	if f.from == nil {
		t, timeline := tree.New(), archive.Timeline{Identity: archive.NewIdentity(), Origin: archive.FirstBoot}
		if err := r.create(ctx, t, timeline); err != nil {
			return nil, err
		}
		r.Log.Info("started a new cluster in an empty bucket", "bucket", r.Archive.String(), "cluster", timeline.Cluster)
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
	timeline := archive.Timeline{Identity: f.from.Next(), Origin: archive.Recovered, ForkedAt: reached.Zxid}
	dropped, err := fork.Cut(t, f.seen)
	if err != nil {
		return nil, permanent{err}
	}
	if err := r.create(ctx, t, timeline); err != nil {
		return nil, err
	}
	// A server that came back during the upload stops at its next poll.
	if err := r.checkStill(ctx, *f.from, f.beat); err != nil {
		r.Log.Warn("the last server may be back; giving it time to see the new timeline", "wait", r.twoBeats(f.beat), "reason", err)
		if err := wake.After(ctx, r.twoBeats(f.beat)); err != nil {
			return nil, err
		}
	}
	if t == own {
		r.Log.Info("forked from this disk, which has all that the bucket has", "bucket", r.Archive.String(), "zxid", reached.Zxid,
			"sessions_expired", dropped, "new_timeline", timeline.Timeline)
	} else {
		r.Log.Info("restored from the bucket", "bucket", r.Archive.String(), "zxid", reached.Zxid, "time", reached.Time,
			"complete_as_of", f.beat.Time, "sealed", f.beat.Sealed, "sessions_expired", dropped, "new_timeline", timeline.Timeline)
	}
	return t, nil
}

// furthest returns own, or else what the bucket restores.
func (r *Recovery) furthest(ctx context.Context, from archive.Timeline, own *tree.Tree) (*tree.Tree, archive.Point, error) {
	if own != nil && own.Zxid() != 0 {
		if tip, err := r.tip(ctx, from); err != nil || own.Zxid() >= int64(tip.Zxid) {
			return own, archive.Point{Zxid: archive.Zxid(own.Zxid())}, err
		}
	}
	return r.restore(ctx, from)
}

// tip returns the last point that t, the newest timeline, is known to have reached.
func (r *Recovery) tip(ctx context.Context, t archive.Timeline) (archive.Point, error) {
	status, err := r.Archive.Status(ctx)
	if errors.Is(err, archive.ErrDamaged) { // A disk that goes as far needs no object.
		last, err := r.Archive.Tip(ctx, t)
		return archive.Point{Zxid: last, Time: status.Heartbeat.Time}, err
	}
	if status.Heartbeat.Zxid > status.Tip.Zxid {
		return archive.Point{Zxid: status.Heartbeat.Zxid, Time: status.Heartbeat.Time}, err
	}
	return status.Tip, err
}

func (r *Recovery) restore(ctx context.Context, from archive.Timeline) (*tree.Tree, archive.Point, error) {
	var loader image.Loader
	reached, err := r.Archive.Restore(ctx, from, &loader)
	if err == nil {
		err = r.checkDigest(&loader)
	}
	if err != nil {
		return nil, reached, err
	}
	loader.Finish(r.Log)
	return loader.Tree, reached, nil
}

func (r *Recovery) create(ctx context.Context, t *tree.Tree, timeline archive.Timeline) error {
	// A member that is cut short must know its own timeline again: only it can found that one.
	if timeline.Voters = r.voters(); r.Config.Ensemble != nil {
		if err := r.Dir.UpdateState(func(s *datadir.State) { s.Forking = timeline.ID }); err != nil {
			return err
		}
	}
	fork.Stamp(t, timeline.Identity)
	return r.Archive.Create(ctx, timeline, fork.Snapshot(t.Freeze(), r.Config.Tree.Digest))
}
