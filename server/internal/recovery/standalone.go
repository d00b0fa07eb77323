package recovery

import (
	"context"
	"fmt"

	"github.com/paddock-zk/paddock/internal/tree"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
)

func (r *Recovery) startAlone(ctx context.Context, loaded *tree.Loader) (*tree.Loader, error) {
	switch {
	case r.Bucket == nil && loaded == nil:
		return r.startEmpty()
	case r.Bucket == nil:
		return loaded, nil
	case loaded == nil || loaded.Tree.Zxid() == 0:
		return r.fromBucket(ctx, 0)
	}
	return r.checkTimeline(ctx, loaded)
}

func (r *Recovery) startEmpty() (*tree.Loader, error) {
	if !r.Dir.MayStartEmpty() {
		return nil, fmt.Errorf("%s holds no data and db.autocreate is false: correct dataDir, or create the file %s to start empty",
			r.Dir.Snapshots.Path(""), r.Dir.InitializePath())
	}
	t := tree.New()
	return &tree.Loader{Tree: t}, r.Dir.Install(t.Freeze())
}

// checkTimeline keeps a standalone server's disk from an older timeline out of service.
func (r *Recovery) checkTimeline(ctx context.Context, loaded *tree.Loader) (*tree.Loader, error) {
	id, _, err := Identity(identityOf(loaded.Tree), r.Dir)
	if err != nil {
		return nil, err
	}
	disk := rules.Disk{HasData: true, Lineage: lineageOf(id), IsSuperseded: r.Dir.State().SupersededIn == r.Bucket.String()}
	if !disk.IsSuperseded {
		if r.decide(ctx, disk).Kind == rules.Serve {
			return loaded, nil
		}
		if err := r.Dir.MarkSupersededIn(r.Bucket.String()); err != nil {
			return nil, err
		}
		disk.IsSuperseded = true
	}
	err = r.persist(ctx, func() error { return r.decide(ctx, disk).Reason }) // It has none once it is to step aside.
	if err != nil {
		return nil, err
	}
	aside, err := r.Dir.SetAsideSuperseded(0)
	if err != nil {
		return nil, err
	}
	r.Log.Warn("an operator has made a later timeline; set this disk's data aside", "to", aside)
	return r.fromBucket(ctx, loaded.Tree.Zxid())
}

// fromBucket fills a standalone server's empty disk. seen is the last zxid of data set aside.
func (r *Recovery) fromBucket(ctx context.Context, seen int64) (*tree.Loader, error) {
	var t *tree.Tree
	err := r.persist(ctx, func() (err error) {
		if err = r.decide(ctx, rules.Disk{}).Reason; err == nil {
			t, err = r.Fork(ctx, nil, seen)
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
