package words

import (
	"cmp"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/archive"
	"github.com/paddock-zk/paddock/internal/clock"
	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// Self returns what a [health.Survey] would find out by asking this server, which must be serving.
func (w *Words) Self(s chain.Stats) health.Member {
	peer, mode := w.peer()
	if peer.Role == ensemble.Leading {
		s.Zxid = max(s.Zxid, s.EpochStart)
	}
	self := health.Member{
		Role: mode, Zxid: new(archive.Zxid(s.Zxid)),
		Znodes: new(int64(nodeCount(s))), Connections: new(int64(w.Port.Connections())),
	}
	if self.Version, _, _ = strings.Cut(version(), ","); w.Config.Ensemble != nil {
		self.ID = new(w.Config.Ensemble.ID)
	}
	return self
}

// Shipped returns what the metrics say of shipping, or nil without a bucket. The server must be serving.
func (w *Words) Shipped() *health.Bucket {
	bucket := w.running.Load().Shipping
	if bucket == nil {
		return nil
	}
	progress, ships := bucket.Progress()
	return &health.Bucket{
		State: bucketState(progress, ships), Zxid: new(archive.Zxid(progress.Shipped)), LagMs: new(w.bucketLag(progress).Milliseconds()),
	}
}

func (w *Words) bucketLag(p archive.Progress) time.Duration {
	return clock.Since(cmp.Or(p.Time, w.Started))
}
