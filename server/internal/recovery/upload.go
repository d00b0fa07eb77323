package recovery

import (
	"context"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
)

// ErrNoRestore means that a server will not take an operator's snapshot as things stand.
var ErrNoRestore = errors.New("nothing was restored")

// Upload is an operator's snapshot that is to replace a running server's history.
// It does so in one step: as the bucket's next timeline, or without a bucket, as
// the disk's newest snapshot. Servers then take it up as they do at a start.
type Upload struct {
	r      *Recovery
	tree   *tree.Tree
	latest bucket.Timeline
}

// PlanUpload changes nothing. Its error is an [ErrNoRestore].
func (r *Recovery) PlanUpload(ctx context.Context, t *tree.Tree) (*Upload, error) {
	u := &Upload{r: r, tree: t}
	if err := u.check(ctx); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoRestore, err)
	}
	return u, nil
}

func (u *Upload) check(ctx context.Context) (err error) {
	r := u.r
	switch {
	case r.Bucket == nil && r.Config.Ensemble != nil:
		return errors.New("without a bucket, the members have no one place at which to agree on a restore; set bucket.url on each, " +
			"or stop them all, empty their data directories, put the snapshot in version-2 of one, and run 'paddock recover' there")
	case r.Bucket == nil:
		return nil
	}
	if u.latest, err = r.Bucket.Latest(ctx); err != nil {
		return fmt.Errorf("%w; try again once the server ships to %s", err, r.Bucket)
	}
	if r.Dir.State().Identity != string(u.latest.Bytes()) {
		return fmt.Errorf("%s is not known to hold this server's history; see 'paddock bucket status'", r.Bucket)
	}
	retired, err := r.Bucket.IsRetired(ctx)
	if retired {
		return fmt.Errorf("%s is retired; correct bucket.url, or delete its %s", r.Bucket, bucket.RetiredKey)
	}
	return err
}

// Commit forks the snapshot from a history that has reached seen. It returns the
// fork's zxid, and with a bucket, its timeline. Without one, the log must be closed.
func (u *Upload) Commit(ctx context.Context, seen int64) (made bucket.Timeline, err error) {
	r, t := u.r, u.tree
	var members string
	if r.Config.Ensemble != nil {
		members = r.Members().Text()
	}
	if string(t.Get(tree.ConfigPath).Data) != members {
		t.SetConfig(members, 0, clock.Now().UnixMilli())
	}
	if r.Bucket == nil {
		if err := bucket.CutTree(t, seen); err != nil {
			return made, err
		}
		made.Base = bucket.Zxid(t.Zxid())
		return made, u.overwriteDisk()
	}
	made = bucket.Timeline{Identity: u.latest.Next(), Origin: bucket.Operator, Voters: r.Members().Voters()}
	// Another cluster's tree takes nothing from the earlier timelines, whatever its zxid.
	if n := t.Get(tree.IdentityPath); n != nil && bucket.StampOf(n.Data).Cluster == made.Cluster {
		made.ForkedAt = bucket.Zxid(t.Zxid())
	}
	if made, err = r.Bucket.Fork(ctx, made, t, bucket.ForkOptions{Seen: seen, Digest: r.Config.Tree.Digest}); errors.Is(err, bucket.ErrEpochsExhausted) {
		return made, err
	} else if err != nil {
		return made, fmt.Errorf("make timeline %d: %w; unless 'paddock bucket status' shows it, nothing was changed: restore again",
			made.Timeline, err)
	}
	if r.Config.Ensemble != nil {
		return made, nil
	}
	// The one server of the old timeline has stopped, so no start need wait for it.
	if err := r.Bucket.SealBase(ctx, made); err != nil {
		r.Log.Warn("the restore will watch the bucket for five heartbeats before it serves", "error", err)
	}
	return made, r.Dir.MarkSupersededIn(r.Bucket.String())
}

// SealOnceStopped spares the members of an ensemble their watch of the bucket, once none serves the old timeline.
func (u *Upload) SealOnceStopped(ctx context.Context, made bucket.Timeline) {
	if err := u.r.Bucket.SealOnceStopped(ctx, u.latest, made); err != nil {
		u.r.Log.Warn("the restore is complete, but not yet in service", "error", err)
	}
}

// overwriteDisk gives the tree a new identity, so that it cannot be taken for the history in a bucket.
func (u *Upload) overwriteDisk() error {
	if identityOf(u.tree) != nil {
		bucket.StampTree(u.tree, bucket.NewIdentity(), 0)
	}
	if err := u.r.Dir.ForgetIdentity(); err != nil {
		return err
	}
	return u.r.Dir.Replace(u.tree.Freeze())
}
