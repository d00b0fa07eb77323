// Package status describes a running server to its operator. It answers the four-letter
// words, in the shapes that Apache's monitoring tools parse, and supplies the gauges and
// facts that the admin server and the console show.
package status

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/metrics"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/member"
	"github.com/paddock-zk/paddock/server/internal/port"
	"github.com/paddock-zk/paddock/server/internal/recovery"
	"github.com/paddock-zk/paddock/server/internal/replica"
	"github.com/paddock-zk/paddock/server/internal/shipping"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// Reporter answers for one server.
type Reporter struct {
	Config  *config.Config
	Port    *port.Port
	Dir     *storage.Dir     // Nil on a replica.
	Prober  *shipping.Prober // Nil without a bucket, and on a replica.
	Replica *replica.Replica // Nil on any other server.
	Metrics *metrics.Registry
	Started time.Time
	Wait    *recovery.Wait // Why the server does not serve.
	// BeginSnapshot has one written in the background, and returns its zxid.
	BeginSnapshot func() (int64, error)

	running   atomic.Pointer[Running]
	traceMask atomic.Pointer[int64]
	lists     [listKinds]listTurns
	pages     listTurns
	snapshots snapshotTurns
	handOvers handOverTurns
}

// Running is what a server has only once it has loaded its data.
type Running struct {
	Shipping *shipping.Shipping // Nil without a bucket.
	Member   *member.Member     // Nil on a standalone server.
}

// Attach must come before r can say that the server serves.
func (r *Reporter) Attach(running Running) { r.running.Store(&running) }

// Serving returns the chain that r describes, or nil.
func (r *Reporter) Serving() *chain.Chain {
	if r.running.Load() == nil {
		return nil
	}
	return r.Port.Chain()
}

// IsReady reports whether the server should get clients: it takes writes, or is a replica that is fresh enough.
func (r *Reporter) IsReady() bool {
	serving := r.Serving()
	return serving != nil && (!serving.IsReadOnly() || serving.IsReplica()) && !r.Port.IsDraining()
}

// Member returns nil on a standalone server, and until a member has loaded its data.
func (r *Reporter) Member() *member.Member {
	return cmp.Or(r.running.Load(), &Running{}).Member
}

// peer returns a member's status, and any server's mode as srvr gives it.
func (r *Reporter) peer() (status ensemble.Status, mode string) {
	if r.Replica != nil {
		return status, "replica"
	} else if r.Config.Ensemble == nil {
		return status, "standalone"
	}
	status = r.Member().Peer.Status()
	if serving := r.Port.Chain(); serving != nil && serving.IsReadOnly() {
		return status, "read-only"
	}
	return status, status.Role.Mode()
}
