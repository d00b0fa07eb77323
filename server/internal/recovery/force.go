package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Forced is an operator's fork of a stopped member, for a quorum that is gone for good.
type Forced struct {
	Disk   int64        // Where the disk's history ends.
	Bucket bucket.Point // Where the bucket's does.

	fork Fork
	own  *tree.Tree
}

// PlanForced changes no data. It fails if the bucket shows a server that still runs.
func (r *Recovery) PlanForced(ctx context.Context) (*Forced, error) {
	f := &Forced{fork: Fork{r: r}}
	loaded, err := r.Dir.LoadToFork()
	if err != nil {
		return nil, err
	}
	if loaded != nil && loaded.Tree.Zxid() != 0 {
		epochs, err := r.Dir.LoadEpochs(loaded.Tree.Zxid())
		if err != nil {
			return nil, err
		}
		f.own, f.Disk = loaded.Tree, loaded.Tree.Zxid()
		f.fork.seen = zxid.Make(epochs.Accepted, 0)
	}
	if r.Bucket != nil {
		if err := f.lookAtBucket(ctx); err != nil && !errors.Is(err, bucket.ErrNoTimeline) {
			return nil, err
		}
	}
	if f.own == nil && f.fork.from == nil {
		return nil, fmt.Errorf("%s holds no data, and there is none in a bucket: run this on a server that has its disk, "+
			"or check dataDir and bucket.url", r.Dir.Snapshots.Path(""))
	}
	return f, nil
}

func (f *Forced) lookAtBucket(ctx context.Context) error {
	r := f.fork.r
	latest, err := r.Bucket.Latest(ctx)
	if err != nil {
		return err
	}
	if f.own != nil {
		id, _, err := Identity(identityOf(f.own), r.Dir)
		switch {
		case err != nil:
			return err
		case isLater(latest.Identity, lineageOf(id)):
			return fmt.Errorf("timeline %d in %s has replaced this disk's: to go on from it, start this server once, "+
				"which sets the disk aside; to go on from the disk, set bucket.url to an empty prefix", latest.Timeline, r.Bucket)
		case id != latest.Identity:
			return fmt.Errorf("%s does not hold this disk's history: correct bucket.url, or set it to an empty prefix", r.Bucket)
		}
	}
	if f.fork.beat, err = r.Bucket.Heartbeat(ctx, latest); err != nil {
		return err
	}
	if err := r.checkStopped(ctx, latest, f.fork.beat); err != nil {
		return err
	}
	f.fork.from = &latest
	f.Bucket, err = r.tip(ctx, latest)
	return err
}

// Commit forks, and leaves the disk as the founder of the new history.
func (f *Forced) Commit(ctx context.Context) error {
	r := f.fork.r
	// The operator's file says who the members are now.
	if err := r.Dir.SetMembers("", ""); err != nil {
		return err
	}
	t, err := f.makeBase(ctx)
	if err != nil {
		return err
	}
	if e := r.Config.Ensemble; e.Reconfigurable {
		if err := r.SetMembers(ensemble.Membership{Members: e.Members, Version: t.Zxid()}, ensemble.Membership{}); err != nil {
			return err
		}
	}
	return r.Found(t)
}

// makeBase returns the first tree of the new history. It forks in the bucket, if that has a timeline.
func (f *Forced) makeBase(ctx context.Context) (*tree.Tree, error) {
	if f.fork.from != nil {
		return f.fork.Make(ctx, f.own)
	}
	if err := bucket.CutTree(f.own, f.fork.seen); err != nil {
		return nil, err
	}
	// A later timeline makes the other servers set their disks aside.
	if id, err := bucket.ParseIdentity(identityOf(f.own)); err == nil {
		bucket.StampTree(f.own, id.Next())
	}
	return f.own, nil
}
