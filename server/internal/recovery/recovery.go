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
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// glanceTime is all that a good disk gives the bucket before it serves.
const glanceTime = time.Second

// Recovery is one start of a server, and for a member, all that follows.
type Recovery struct {
	Config *config.Config
	Dir    *storage.Dir
	Bucket *bucket.Bucket // Nil without a bucket.
	Log    *slog.Logger

	// File is the zoo.cfg that a reconfig rewrites, or "".
	File string
	Wait Wait

	announce    sync.Once
	isLive      bool  // The heartbeat moved when it was last watched.
	conditional *bool // Nil until the store has been probed.
}

// Run returns the state to serve, which by then is on the local disk.
func (r *Recovery) Run(ctx context.Context) (*tree.Loader, error) {
	loaded, err := r.load(ctx)
	switch {
	case err != nil:
		return nil, err
	case r.Config.Ensemble != nil:
		return r.join(ctx, loaded)
	}
	if loaded, err = r.startAlone(ctx, loaded); err != nil {
		return nil, err
	}
	return loaded, r.Dir.MarkStandalone()
}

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

// glanceAtLatest asks for the newest timeline on behalf of a caller that can do without it.
func (r *Recovery) glanceAtLatest(ctx context.Context) (bucket.Timeline, error) {
	glance, cancel := context.WithTimeout(ctx, glanceTime)
	defer cancel()
	return r.Bucket.Latest(glance)
}
