package recovery

import (
	"context"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// This file keeps what a member's disk is worth.

// join readies a member's disk. It never waits: whatever the disk lacks, the
// member finds out from the others how to get.
func (r *Recovery) join(ctx context.Context, loaded *tree.Loader) (*tree.Loader, error) {
	if loaded == nil {
		loaded = &tree.Loader{Tree: tree.New()}
		if err := r.Dir.Install(loaded.Tree.Freeze()); err != nil {
			return nil, err
		}
	}
	// No ensemble has an epoch 0, so that shows a standalone server that left no word.
	if last := loaded.Tree.Zxid(); r.Dir.State().Standalone || zxid.Epoch(last) == 0 {
		if err := r.Dir.MarkMember(last); err != nil {
			return nil, err
		}
	}
	if r.Dir.HasInitialize() && r.Dir.State().Trust != ensemble.Founding.String() {
		if err := r.Dir.SetTrust(ensemble.Intact); err != nil {
			return nil, err
		}
	}
	if r.Dir.State().Identity == "" { // Apache wrote here last.
		if err := r.KeepLineage(identityOf(loaded.Tree)); err != nil {
			return nil, err
		}
	}
	if r.Bucket == nil || r.Dir.State().Forking != "" {
		return loaded, nil
	}
	if own := r.Lineage(); own.Cluster != 0 {
		if latest, err := r.glanceAtLatest(ctx); err == nil && isLater(latest.Identity, own) {
			t, err := r.StepAside(int32(latest.Timeline), loaded.Tree.Zxid())
			return &tree.Loader{Tree: t}, err
		}
	}
	return loaded, nil
}

// Trust returns the worth of a disk whose history ends at last.
func (r *Recovery) Trust(acceptedEpoch, last int64) ensemble.Trust {
	switch stored := r.Dir.State().Trust; {
	case stored == ensemble.Recovering.String():
		return ensemble.Recovering
	case stored == ensemble.Founding.String():
		return ensemble.Founding
	case stored != "" || acceptedEpoch > 0 || last > 0:
		return ensemble.Intact
	case r.Bucket == nil && r.Config.Storage.CreateDB:
		return ensemble.Fresh
	}
	return ensemble.Empty
}

// StepAside gives up a history that ends at last for a later timeline, and
// returns the empty tree that is on the disk instead.
func (r *Recovery) StepAside(later int32, last int64) (*tree.Tree, error) {
	t := tree.New()
	if last == 0 {
		return t, r.Dir.MarkSupersededBy(later)
	}
	aside, err := r.Dir.SetAsideSuperseded(later)
	if err != nil {
		return nil, err
	}
	r.Log.Warn("a later timeline has replaced this server's; set its data aside", "timeline", later, "to", aside)
	return t, r.Dir.Install(t.Freeze())
}

// Found puts a fork's base on the disk, as a history that this member alone has.
func (r *Recovery) Found(t *tree.Tree) error {
	if err := r.Dir.Replace(t.Freeze()); err != nil {
		return err
	}
	before, err := r.Dir.LoadEpochs(t.Zxid())
	if err != nil {
		return err
	}
	if err := r.Dir.SaveEpochs(before, storage.Epochs{Accepted: before.Accepted, Current: zxid.Epoch(t.Zxid())}); err != nil {
		return err
	}
	return r.Dir.FinishFork(identityOf(t))
}
