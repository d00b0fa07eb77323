package console

import (
	"errors"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/admin"
)

// serverView is cheap enough to ask for every second.
type serverView struct {
	health.Member
	UptimeMs   int64 `json:"uptimeMs"`
	Sessions   int   `json:"sessions"`
	Ephemerals int   `json:"ephemerals"`
	Watches    int   `json:"watches"`
	DataBytes  int64 `json:"dataBytes"`
	// These two begin afresh with each term, and at a reset of the statistics.
	Requests     int64          `json:"requests"`
	LatencySumMs float64        `json:"latencySumMs"`
	Shipping     *health.Bucket `json:"shipping,omitempty"`
	Replica      *replicaView   `json:"replica,omitempty"`
	Viewer       []identity     `json:"viewer"`
}

type replicaView struct {
	State    string `json:"state"`
	Timeline int    `json:"timeline"`
	// AsOf is a time by which all that was committed is in the tree.
	AsOf           time.Time `json:"asOf"`
	StalenessMs    int64     `json:"stalenessMs"`
	MaxStalenessMs int64     `json:"maxStalenessMs"`
	Problem        string    `json:"problem,omitempty"`
}

func (r *request) describeReplica() *replicaView {
	if r.Replica == nil {
		return nil
	}
	s := r.Replica.Status()
	view := &replicaView{
		State: s.State(), Timeline: s.Timeline, AsOf: s.AsOf.UTC(),
		StalenessMs: max(time.Since(s.AsOf).Milliseconds(), 0), MaxStalenessMs: r.Config.Bucket.MaxStaleness.Milliseconds(),
	}
	if !errors.Is(s.Err, bucket.ErrIncomplete) {
		view.Problem = health.FaultOf(s.Err).Problem()
	}
	return view
}

type identity struct {
	Scheme string `json:"scheme"`
	ID     string `json:"id"`
}

func (r *request) server() (any, error) {
	s := r.serving.Stats()
	view := serverView{
		Member: r.Self(s), UptimeMs: time.Since(r.Started).Milliseconds(),
		Sessions: s.Sessions + s.LocalSessions, Ephemerals: s.Ephemerals, Watches: s.Watches, DataBytes: s.Bytes,
		Requests: s.Answered, LatencySumMs: s.LatencySumNs / float64(time.Millisecond),
		Shipping: r.Shipped(s.Zxid), Replica: r.describeReplica(), Viewer: []identity{},
	}
	hasAddress := admin.CallerOf(r.http).From.IsValid()
	for _, id := range r.who.Identities() {
		if id.Scheme != "ip" || hasAddress {
			view.Viewer = append(view.Viewer, identity{id.Scheme, id.User})
		}
	}
	return view, nil
}
