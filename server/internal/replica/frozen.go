package replica

import (
	"context"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/time/rate"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/session"
)

// Freeze serves the tree as it was at target, until [Replica.Close].
func (r *Replica) Freeze(ctx context.Context, target bucket.Target) error {
	r.Wait.Set(rules.Waiting("this server is loading a past tree from " + r.Bucket.String()))
	timeline, plan, err := r.Bucket.Locate(ctx, target)
	if err != nil {
		return err
	}
	point := plan.Point
	began, sometimes := time.Now(), rate.Sometimes{Interval: time.Second}
	var loader tree.Loader
	if _, err := r.Bucket.RestoreWith(ctx, timeline, &loader, bucket.RestoreOptions{To: point.Zxid, Progress: func(fetched, total int64) {
		if time.Since(began) > time.Second {
			sometimes.Do(func() {
				r.Log.Info("loading", "fetched", humanize.IBytes(uint64(fetched)), "of", humanize.IBytes(uint64(total)))
			})
		}
	}}); err != nil {
		return err
	}
	state, err := r.newState(&loader)
	if err != nil {
		return err
	}
	r.chain = chain.NewReplica(r.Config, state, session.HistoryOf(fmt.Sprint(timeline.ID, " at ", point.Zxid)), true, r.Log)
	r.status.Store(&Status{Timeline: timeline.Timeline, Zxid: point.Zxid, AsOf: point.Time, HasTree: true, IsFrozen: true})
	r.serve()
	return nil
}
