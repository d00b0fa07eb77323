// Package recovery decides what a starting server serves: its own disk, that
// disk mended from the bucket, a fork of the bucket, or a new, empty history.
//
// Invariants: a good disk never waits for the bucket. An empty disk never
// guesses: it serves only after the bucket has answered, and it takes over a
// timeline only when that one's server has stopped. A member of an ensemble asks
// the same questions later, once its census shows that no election can succeed.
package recovery

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/objectstore/archive"
	"github.com/paddock-zk/paddock/server/internal/datadir"
)

// glanceTime is all that a good disk gives the bucket before it serves.
const glanceTime = time.Second

// Recovery is one start of a server, and for a member, all that follows.
type Recovery struct {
	Config  *config.Config
	Dir     *datadir.Dir
	Archive *archive.Archive // Nil without a bucket.
	Log     *slog.Logger

	// File is the zoo.cfg that a reconfig rewrites, or "".
	File string
	Wait Wait

	announce    sync.Once
	isLive      bool  // The heartbeat moved when it was last watched.
	conditional *bool // Nil until the store has been probed.
}

// Run returns the state to serve, which by then is on the local disk.
func (r *Recovery) Run(ctx context.Context) (*image.Loader, error) {
	loaded, err := r.load(ctx)
	switch {
	case err != nil:
		return nil, err
	case r.Config.Ensemble != nil:
		return r.join(ctx, loaded)
	case r.Archive == nil && loaded == nil:
		return r.startEmpty()
	case r.Archive == nil:
		return loaded, nil
	case loaded == nil || loaded.Tree.Zxid() == 0:
		return r.fromBucket(ctx, 0)
	}
	return r.checkTimeline(ctx, loaded)
}

func (r *Recovery) startEmpty() (*image.Loader, error) {
	if !r.Dir.MayStartEmpty() {
		return nil, fmt.Errorf("%s holds no data and db.autocreate is false: correct dataDir, or create the file %s to start empty",
			r.Dir.Snapshots.Path(""), r.Dir.InitializePath())
	}
	t := tree.New()
	return &image.Loader{Tree: t}, r.Dir.Install(t.Freeze())
}

// Identity returns the cluster's identity, given the contents of its znode, and
// whether that holds it. If not, the caller must store what Identity returns.
func Identity(znode []byte, dir *datadir.Dir) (id archive.Identity, stored bool, err error) {
	if id, err = archive.ParseIdentity(znode); err == nil || errors.Is(err, archive.ErrTooNew) {
		return id, true, err
	}
	if id, err = archive.ParseIdentity([]byte(dir.State().Identity)); err == nil {
		return id, false, nil
	}
	return archive.NewIdentity(), false, nil
}

// checkTimeline keeps a standalone server's disk from an older timeline out of service.
func (r *Recovery) checkTimeline(ctx context.Context, loaded *image.Loader) (*image.Loader, error) {
	id, _, err := Identity(identityOf(loaded.Tree), r.Dir)
	if err != nil {
		return nil, err
	}
	own := lineageOf(id)
	if r.Dir.State().SupersededIn != r.Archive.String() {
		glance, cancel := context.WithTimeout(ctx, glanceTime)
		defer cancel()
		if latest, err := r.Archive.Latest(glance); err != nil || !isLater(latest.Identity, own) {
			return loaded, nil // The shipper goes on asking, and reports.
		}
		if err := MarkSuperseded(r.Dir, r.Archive); err != nil {
			return nil, err
		}
	}
	// Forking again by itself would let two servers take turns for ever.
	err = r.persist(ctx, func() error {
		latest, err := r.Archive.Latest(ctx)
		if errors.Is(err, archive.ErrNoTimeline) || err == nil && (!isLater(latest.Identity, own) || latest.Origin != archive.Operator) {
			return waiting(fmt.Sprintf("another server has taken over in %s, and this disk is from the older timeline %d; "+
				"if that server is gone for good, move version-2 in dataDir and dataLogDir aside and restart; "+
				"to serve this disk's data instead, set bucket.url to an empty prefix", r.Archive, id.Timeline))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	aside, err := r.Dir.SetAside(datadir.Superseded, datadir.State{})
	if err != nil {
		return nil, err
	}
	r.Log.Warn("an operator has made a later timeline; set this disk's data aside", "to", aside)
	return r.fromBucket(ctx, loaded.Tree.Zxid())
}

// MarkSuperseded keeps dir from serving again, even while the bucket is down.
func MarkSuperseded(dir *datadir.Dir, a *archive.Archive) error {
	return dir.UpdateState(func(s *datadir.State) { s.SupersededIn = a.String() })
}
