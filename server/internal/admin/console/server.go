package console

import (
	"time"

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
	Viewer       []identity     `json:"viewer"`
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
		Shipping: r.Shipped(), Viewer: []identity{},
	}
	hasAddress := admin.CallerOf(r.http).From.IsValid()
	for _, id := range r.who.Identities() {
		if id.Scheme != "ip" || hasAddress {
			view.Viewer = append(view.Viewer, identity{id.Scheme, id.User})
		}
	}
	return view, nil
}
