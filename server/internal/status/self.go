package status

import (
	"cmp"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// Self returns what a [health.Survey] would find out by asking this server, which must be serving.
func (r *Reporter) Self(s chain.Stats) health.Member {
	peer, mode := r.peer()
	self := health.Member{
		Role: mode, Zxid: new(bucket.Zxid(shownZxid(s, peer))),
		Znodes: new(int64(nodeCount(s))), Connections: new(int64(r.Port.Connections())),
	}
	if self.Version, _, _ = strings.Cut(version(), ","); r.Config.Ensemble != nil {
		self.ID = new(r.Config.Ensemble.ID)
	}
	if r.Port.IsDraining() {
		self.SetDrained()
	}
	return self
}

// Shipped returns what this server knows of shipping, or nil without a bucket. The server must be serving.
func (r *Reporter) Shipped(applied int64) *health.Bucket {
	shipped := r.running.Load().Shipping
	if shipped == nil {
		return nil
	}
	progress, ships := shipped.Progress()
	b := &health.Bucket{State: bucketState(progress, ships), Zxid: new(bucket.Zxid(progress.Shipped)), LagMs: new(int64), Fault: shipped.Fault()}
	if !progress.Attached || progress.Shipped < applied {
		*b.LagMs = r.bucketLag(progress).Milliseconds()
	}
	if b.Problem = b.Fault.Problem(); b.Fault == health.FaultAlarm {
		b.State = "alarm"
	} else if b.Fault != "" {
		b.State = "failing"
	}
	b.IsStandby = !ships
	return b
}

func (r *Reporter) bucketLag(p bucket.Progress) time.Duration {
	return clock.Since(cmp.Or(p.Time, r.Started))
}
