package shipping

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// turn is one stretch of being the shipper.
type turn struct {
	*Shipping
	chain   *chain.Chain
	cancel  context.CancelFunc
	shipper atomic.Pointer[bucket.Shipper] // Nil until the identity is known.

	// Only run writes these, and seal uses them after it has returned.
	superseded bool
	drainErr   error

	finalMu sync.Mutex
	final   *tree.View // The state as the turn left it.
}

func (t *turn) run(ctx context.Context) {
	id, ok := t.awaitIdentity(ctx)
	if !ok {
		return
	}
	shipper := t.Bucket.NewShipper(t.shipperConfig(id))
	t.shipper.Store(shipper)
	t.turns.Go(func() { t.watchFlushes(ctx, shipper) })
	if t.Config.Ensemble != nil {
		t.Log.Info("shipping to the bucket", "bucket", t.Bucket.String())
		t.turns.Go(func() { t.guardIdentity(ctx) })
	}
	if err := shipper.Run(ctx); err != nil {
		t.superseded = true
		t.Superseded(id, err)
		return
	}
	<-ctx.Done()
	// The next shipper's logs may not reach back to the bucket's tip.
	deadline, cancel := context.WithTimeout(context.Background(), t.Config.Bucket.DrainTimeout)
	defer cancel()
	if t.drainErr = shipper.Drain(deadline); t.drainErr != nil && t.Config.Ensemble != nil {
		t.Log.Warn("left writes for the next shipper", "reason", t.drainErr)
	}
}

func (t *turn) shipperConfig(id bucket.Identity) bucket.ShipperConfig {
	cfg := bucket.ShipperConfig{
		Identity:  id,
		Logs:      t.Dir.Logs,
		Floor:     t.Dir.State().Floor,
		Committed: t.committed,
		Snapshot:  func() bucket.Snapshot { return bucket.SnapshotOf(t.freeze(), t.Config.Tree.Digest) },
		Interval:  t.Config.Bucket.ShipInterval,
		Heartbeat: t.Config.Bucket.Heartbeat,
		Logger:    t.Log,

		ReachesFloor:        t.Dir.ReachesFloor,
		MinSnapshotInterval: t.Config.Retention.MinSnapshotInterval,
		Retention:           bucket.RetentionPolicy(t.Config),
		VerifyInterval:      t.Config.Retention.VerifyInterval,
	}
	if t.Config.Ensemble != nil {
		cfg.Members, cfg.CatchUp = t.members, t.catchUp
	}
	return cfg
}

func (t *turn) awaitIdentity(ctx context.Context) (bucket.Identity, bool) {
	for {
		id, err := t.KeepIdentity(t.chain)
		if err == nil || errors.Is(err, chain.ErrStopped) {
			return id, err == nil
		}
		t.Log.Error("ALARM: writes are not reaching the bucket", "error", err)
		if base.Sleep(ctx, t.Config.Bucket.Heartbeat) != nil {
			return id, false
		}
	}
}

// guardIdentity puts the znode back if it goes: Apache lets any client delete it.
func (t *turn) guardIdentity(ctx context.Context) {
	base.Every(ctx, t.Config.Bucket.Heartbeat, func() {
		if _, err := t.KeepIdentity(t.chain); err != nil && !errors.Is(err, chain.ErrStopped) {
			t.Log.Warn("cannot keep the cluster's identity", "error", err)
		}
	})
}

// watchFlushes shortens a long interval for as long as a flush waits.
func (t *turn) watchFlushes(ctx context.Context, shipper *bucket.Shipper) {
	if t.Config.Bucket.ShipInterval <= bucket.FlushInterval {
		return
	}
	base.Every(ctx, bucket.FlushInterval, func() {
		if len(t.State.Data(bucket.FlushPath)) > 0 {
			shipper.ShipTail()
		}
	})
}

func (t *turn) members() (voters []int64, text string) {
	m := t.Members()
	if t.Config.Ensemble.Reconfigurable {
		text = m.Text()
	}
	return m.Voters(), text
}

func (t *turn) catchUp() (isShipper bool) { return t.chain.Advance() == nil && !t.isOver() }

func (t *turn) end() {
	t.finalMu.Lock()
	defer t.finalMu.Unlock()
	t.final = t.State.Freeze()
	t.cancel()
}

func (t *turn) isOver() bool {
	t.finalMu.Lock()
	defer t.finalMu.Unlock()
	return t.final != nil
}

func (t *turn) committed() int64 {
	t.finalMu.Lock()
	defer t.finalMu.Unlock()
	if t.final != nil {
		return t.final.Zxid
	}
	return t.State.Applied()
}

func (t *turn) freeze() *tree.View {
	t.finalMu.Lock()
	defer t.finalMu.Unlock()
	if t.final != nil {
		return t.final
	}
	return t.State.Freeze()
}

func (t *turn) seal(ctx context.Context) error {
	shipper := t.shipper.Load()
	if shipper == nil || t.superseded {
		return nil
	}
	// A turn that ended during an outage gets a second chance.
	if t.drainErr != nil && ctx.Err() == nil {
		t.drainErr = shipper.Drain(ctx)
	}
	if t.drainErr == nil {
		shipper.Seal(ctx)
	}
	return t.drainErr
}
