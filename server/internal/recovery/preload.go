package recovery

import (
	"context"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// Preload returns the bucket's tree if that is of the leader's history, or nil.
// It is never needed: it only spares the leader a snapshot.
func (r *Recovery) Preload(ctx context.Context, leader ensemble.Lineage) *tree.Tree {
	if leader.Cluster == 0 {
		return nil
	}
	glance, cancel := context.WithTimeout(ctx, glanceTime)
	defer cancel()
	latest, err := r.Bucket.Latest(glance)
	if err != nil || lineageOf(latest.Identity).Excludes(leader) {
		return nil
	}
	// A bucket that nobody ships to may hold other transactions under the leader's zxids.
	beat, err := r.Bucket.Heartbeat(glance, latest)
	if err != nil || !beat.IsLive(r.Config.Bucket.Heartbeat) {
		return nil
	}
	r.Wait.Set(waiting("loading from " + r.Bucket.String() + ", to spare the leader a snapshot"))
	t, reached, err := r.restore(ctx, latest)
	if err != nil {
		r.Log.Warn("cannot load from the bucket; taking the leader's snapshot instead", "error", err)
		return nil
	}
	r.Log.Info("loaded from the bucket, to spare the leader a snapshot", "bucket", r.Bucket.String(), "zxid", reached.Zxid)
	return t
}

// Adopt puts a preloaded tree on the disk, whose trust stays as it is.
func (r *Recovery) Adopt(t *tree.Tree) error {
	if err := r.Dir.Replace(t.Freeze()); err != nil {
		return err
	}
	return r.KeepLineage(identityOf(t))
}
