package recovery

import (
	"context"
	"fmt"
	"hash/crc64"

	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/objectstore/archive"
	"github.com/paddock-zk/paddock/server/internal/datadir"
)

// This file keeps what a member's disk is worth, and which history it belongs to.

// join readies a member's disk. It never waits: whatever the disk lacks, the
// member finds out from the others how to get.
func (r *Recovery) join(ctx context.Context, loaded *image.Loader) (_ *image.Loader, err error) {
	if loaded == nil {
		loaded = &image.Loader{Tree: tree.New()}
		if err := r.Dir.Install(loaded.Tree.Freeze()); err != nil {
			return nil, err
		}
	}
	if r.Dir.HasInitialize() && r.Dir.State().Trust != ensemble.Founding.String() {
		if err := r.SetTrust(ensemble.Intact); err != nil {
			return nil, err
		}
	}
	if r.Dir.State().Identity == "" { // Apache wrote here last.
		if err := r.KeepLineage(identityOf(loaded.Tree)); err != nil {
			return nil, err
		}
	}
	if r.Archive == nil || r.Dir.State().Forking != "" {
		return loaded, nil
	}
	if own := r.Lineage(); own.Cluster != 0 {
		glance, cancel := context.WithTimeout(ctx, glanceTime)
		defer cancel()
		if latest, err := r.Archive.Latest(glance); err == nil && isLater(latest.Identity, own) {
			t, err := r.StepAside(int32(latest.Timeline), loaded.Tree.Zxid())
			return &image.Loader{Tree: t}, err
		}
	}
	return loaded, nil
}

func identityOf(t *tree.Tree) []byte {
	if n := t.Get(tree.IdentityPath); n != nil {
		return n.Data
	}
	return nil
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
	case r.Archive == nil && r.Config.Storage.CreateDB:
		return ensemble.Fresh
	}
	return ensemble.Empty
}

// SetTrust stores what [Recovery.Trust] is to return.
func (r *Recovery) SetTrust(trust ensemble.Trust) error {
	return r.Dir.UpdateState(func(s *datadir.State) { s.Trust = trust.String() })
}

var clusterHash = crc64.MakeTable(crc64.ISO)

func lineageOf(id archive.Identity) ensemble.Lineage {
	return ensemble.Lineage{Cluster: crc64.Checksum([]byte(id.Cluster), clusterHash), Timeline: int32(id.Timeline)}
}

func isLater(id archive.Identity, than ensemble.Lineage) bool {
	l := lineageOf(id)
	return l.Cluster == than.Cluster && l.Timeline > than.Timeline
}

// Lineage goes by the stored identity, as the tree's may never have been committed.
func (r *Recovery) Lineage() ensemble.Lineage {
	state := r.Dir.State()
	id, err := archive.ParseIdentity([]byte(state.Identity))
	if err != nil {
		return ensemble.Lineage{}
	}
	l := lineageOf(id)
	l.Timeline, l.Superseded = max(l.Timeline, state.SupersededBy), state.SupersededBy != 0
	return l
}

// KeepLineage stores the identity that a committed tree's znode holds, if any.
// It fails on a member that has left that timeline.
func (r *Recovery) KeepLineage(znode []byte) error {
	id, err := archive.ParseIdentity(znode)
	if err != nil {
		return nil //nolint:nilerr // A shipper makes the znode, and reports one that it cannot read.
	}
	if own := r.Lineage(); r.Config.Ensemble != nil && own.Cluster == lineageOf(id).Cluster && int(own.Timeline) > id.Timeline {
		return fmt.Errorf("the leader serves timeline %d, which timeline %d has replaced, so this server has stopped: "+
			"restore the other servers too, or to stay with them, empty this one's dataDir and set bucket.url to an empty prefix",
			id.Timeline, own.Timeline)
	}
	return r.Dir.UpdateState(func(s *datadir.State) {
		if s.Identity = string(id.Bytes()); s.Trust != ensemble.Recovering.String() {
			s.SupersededBy = 0
		}
	})
}

// StepAside gives up a history that ends at last for a later timeline, and
// returns the empty tree that is on the disk instead.
func (r *Recovery) StepAside(later int32, last int64) (*tree.Tree, error) {
	before, t := r.Dir.State(), tree.New()
	forget := func(s *datadir.State) {
		s.Trust, s.Identity, s.SupersededBy, s.Forking = ensemble.Recovering.String(), before.Identity, later, ""
		s.Members = before.Members
	}
	if last == 0 {
		return t, r.Dir.UpdateState(forget)
	}
	var next datadir.State
	forget(&next)
	aside, err := r.Dir.SetAside(datadir.Superseded, next)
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
	if err := r.Dir.SaveEpochs(before, datadir.Epochs{Accepted: before.Accepted, Current: zxid.Epoch(t.Zxid())}); err != nil {
		return err
	}
	return r.Dir.UpdateState(func(s *datadir.State) {
		s.Trust, s.Identity, s.SupersededBy, s.Forking = ensemble.Founding.String(), string(identityOf(t)), 0, ""
	})
}
