// Package replica serves reads and watches from a bucket alone, with no disk and no peers.
//
// Invariants: clients see only states that the ensemble had, and within a timeline never an
// earlier one than before. None is served once the tree is older than bucket.maxStaleness.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync/atomic"
	"time"
	"weak"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/internal/tree"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/session"
	"github.com/paddock-zk/paddock/server/internal/storage"
	"github.com/paddock-zk/paddock/wal"
)

const maxPauseBeats = 12

// Replica is a server's role while it follows a bucket, or shows one point of it.
type Replica struct {
	Config  *config.Config
	Bucket  *bucket.Bucket
	Port    *port.Port
	Wait    *recovery.Wait
	Audit   *auth.AuditLog
	Metrics *metrics.Chain
	Log     *slog.Logger

	following base.TaskGroup
	status    atomic.Pointer[Status]

	// These are the following goroutine's.
	follower  *bucket.Follower
	chain     *chain.Replica // Nil until a tree is loaded.
	isServing bool
	serving   base.TaskGroup
	failure   error // Of the last poll or load.
}

// Follow keeps up with the bucket until [Replica.Close], and serves whenever it is fresh enough.
func (r *Replica) Follow() {
	r.follower = r.Bucket.Follow(r.Config.Bucket.Heartbeat)
	r.following.Start(func(ctx context.Context) {
		pause := r.Config.Bucket.Heartbeat
		for polls := time.Tick(r.Config.Bucket.PollInterval); ctx.Err() == nil; {
			if r.step(ctx); !errors.Is(r.failure, bucket.ErrDamaged) {
				pause = r.Config.Bucket.Heartbeat
			}
			if r.chain == nil { // A load that fails can cost as much as one that does not, and damage seldom passes soon.
				_ = base.Sleep(ctx, pause)
				pause = min(2*pause, maxPauseBeats*r.Config.Bucket.Heartbeat)
				continue
			}
			select {
			case <-polls:
			case <-ctx.Done():
			}
		}
	})
}

// Close ends every connection.
func (r *Replica) Close() {
	r.following.Stop()
	r.drop()
}

func (r *Replica) step(ctx context.Context) {
	err := bucket.ErrMustLoad
	if r.chain != nil {
		if err = r.poll(ctx); errors.Is(err, bucket.ErrMustLoad) {
			r.Log.Warn("closing every connection", "reason", err)
		}
	}
	if errors.Is(err, bucket.ErrMustLoad) {
		err = r.load(ctx)
	}
	if ctx.Err() == nil {
		r.noteOutcome(err)
		r.renew()
	}
}

func (r *Replica) poll(ctx context.Context) error {
	polled, syncs := r.chain, r.chain.Syncs()
	err := r.follower.Poll(ctx, syncs > 0, func(records []wal.Record) error {
		r.renew() // A long catch-up must not outlast the lease.
		return r.chain.Apply(records)
	})
	switch {
	case errors.Is(err, chain.ErrDiverged):
		return fmt.Errorf("%w: %w", bucket.ErrMustLoad, err)
	case err == nil || errors.Is(err, bucket.ErrIncomplete):
		polled.Polled(syncs, int64(r.follower.Known))
	default:
		polled.Polled(0, math.MaxInt64)
	}
	return err
}

// load lets go of the old tree first, so that a replica needs the memory of only one.
func (r *Replica) load(ctx context.Context) error {
	if r.failure == nil {
		r.Wait.Set(rules.Waiting("this replica is loading the tree from " + r.Bucket.String()))
	}
	r.freeTree()
	var loader tree.Loader
	if err := r.follower.Load(ctx, &loader); err != nil {
		return err
	}
	if loader.Mismatch != 0 && r.Config.Tree.Digest { // An empty member refuses it too.
		return fmt.Errorf("%w: the tree in %s differs from its recorded digest at %s; run 'paddock bucket verify', or to serve it as it is, "+
			"set digest.enabled=false", bucket.ErrDamaged, r.Bucket, bucket.Zxid(loader.Mismatch))
	}
	state, err := r.newState(&loader)
	if err == nil {
		r.chain = r.newChain(state)
	}
	return err
}

func (r *Replica) freeTree() {
	if r.chain == nil {
		return
	}
	size, old := r.chain.State().Size(), weak.Make(r.chain.State())
	r.drop()
	r.publish()
	storage.AwaitFreed(size, func() bool { return old.Value() == nil })
}

func (r *Replica) newState(loader *tree.Loader) (*chain.State, error) {
	loader.WaiveDigest() // A past tree is shown whatever its digest, as a restore would give it.
	if err := loader.Finish(r.Config.Storage.TrustFuzzy, r.Log); err != nil {
		return nil, err
	}
	// Clients such as Curator would leave for the members that they found there.
	if n := loader.Tree.Get(tree.ConfigPath); n != nil && len(n.Data) > 0 {
		loader.Tree.SetConfig("", n.Mzxid, n.Mtime)
	}
	state := chain.NewState(loader.Tree, r.Metrics)
	state.Audit = r.Audit
	return state, nil
}

func (r *Replica) newChain(state *chain.State) *chain.Replica {
	history := session.HistoryOf(fmt.Sprint(r.follower.Timeline.ID, " branch ", r.follower.Branch))
	return chain.NewReplica(r.Config, state, history, false, r.Log)
}

// renew serves for as long as the follower's position allows.
func (r *Replica) renew() {
	r.publish()
	if r.chain == nil {
		r.Wait.Report(r.Log, r.explain(), 0)
		return
	}
	if r.chain.HasLapsed() {
		state := r.chain.State()
		r.drop()
		r.chain = r.newChain(state)
	}
	if limit := r.Config.Bucket.MaxStaleness; limit > 0 {
		until := r.follower.AsOf.Add(limit)
		if !time.Now().Before(until) {
			r.Wait.Report(r.Log, r.explain(), r.Config.Bucket.Heartbeat)
			return
		}
		r.chain.Renew(until)
	}
	if !r.isServing {
		r.serve()
	}
}

func (r *Replica) serve() {
	served, status := r.chain, r.Status()
	r.isServing = true
	r.serving.Start(served.ExpireLocalSessions)
	r.Wait.Set(nil)
	r.Port.Serve(served.Chain)
	r.Log.Info("serving", "address", r.Port.String(), "mode", "replica", "timeline", status.Timeline, "zxid", status.Zxid.String())
	r.serving.Start(func(ctx context.Context) { // A poll may hang for longer than the lease.
		if served.AwaitLapse(ctx) {
			r.Wait.Report(r.Log, r.explain(), 0)
			r.Port.Serve(nil)
			served.Halt()
		}
	})
}

func (r *Replica) drop() {
	if r.chain != nil {
		r.serving.Stop()
		r.Port.Pause()
		r.chain.Halt()
		r.chain, r.isServing = nil, false
	}
}
