package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
)

// checkTimeline keeps a standalone server's disk from an older timeline out of service.
func (r *Recovery) checkTimeline(ctx context.Context, loaded *tree.Loader) (*tree.Loader, error) {
	id, _, err := Identity(identityOf(loaded.Tree), r.Dir)
	if err != nil {
		return nil, err
	}
	own := lineageOf(id)
	if r.Dir.State().SupersededIn != r.Bucket.String() {
		if latest, err := r.glanceAtLatest(ctx); err != nil || !isLater(latest.Identity, own) {
			return loaded, nil //nolint:nilerr // The shipper goes on asking, and reports.
		}
		if err := r.Dir.MarkSupersededIn(r.Bucket.String()); err != nil {
			return nil, err
		}
	}
	// Forking again by itself would let two servers take turns for ever.
	err = r.persist(ctx, func() error {
		latest, err := r.Bucket.Latest(ctx)
		if err != nil && !errors.Is(err, bucket.ErrNoTimeline) {
			return err
		}
		if err == nil && isLater(latest.Identity, own) && latest.Origin == bucket.Operator {
			return nil
		}
		return waiting(fmt.Sprintf("another server has taken over in %s, and this disk is from the older timeline %d; "+
			"if that server is gone for good, move the files out of version-2 in dataDir and dataLogDir and restart; "+
			"to serve this disk's data instead, set bucket.url to an empty prefix", r.Bucket, id.Timeline))
	})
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
