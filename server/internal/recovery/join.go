package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/image"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/objectstore/archive"
)

// joinEmpty starts a member of an ensemble that has no transactions. A member
// never forks: it takes its history from a leader.
func (r *Recovery) joinEmpty(ctx context.Context, loaded *image.Loader) (*image.Loader, error) {
	epochs, err := r.Dir.LoadEpochs(0)
	if err != nil {
		return nil, err
	}
	if hasSynced := epochs.Current > 0 && loaded != nil; !hasSynced && !r.Config.Ensemble.Self().Observer {
		reason, err := r.whyNotVote(ctx)
		if err != nil {
			return nil, err
		}
		if r.Abstains = reason != ""; r.Abstains {
			r.Log.Warn("this server is empty, and will not vote until the others have elected a leader and it has synced", "reason", reason)
		}
	}
	if loaded != nil {
		return loaded, nil
	}
	t := tree.New()
	return &image.Loader{Tree: t}, r.Dir.Install(t.Freeze())
}

// whyNotVote returns "" if an empty disk may help to begin a history.
func (r *Recovery) whyNotVote(ctx context.Context) (reason string, err error) {
	var initialised bool
	if r.Archive != nil {
		err = r.persist(ctx, func() error {
			_, err := r.Archive.Latest(ctx)
			if errors.Is(err, archive.ErrNoTimeline) {
				// The others may be beginning the first timeline right now.
				if initialised, err = r.Archive.CheckEmpty(ctx); errors.Is(err, archive.ErrNotEmpty) {
					reason, err = err.Error(), nil
				}
			} else if err == nil {
				reason = r.Archive.String() + " holds a history"
			}
			return err
		})
	}
	if err != nil {
		return "", fmt.Errorf("%s holds no data, and its bucket cannot say whether it should: %w", r.Dir.Snapshots.Path(""), err)
	}
	if reason == "" && !initialised && !r.Dir.MayStartEmpty() {
		reason = "db.autocreate is false; to begin a new ensemble, create the file " + r.Dir.InitializePath()
	}
	return reason, nil
}
