package admin

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/health"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/port"
)

// This file says what only one member knows of sessions, to its own console or to another's.

// ErrHiddenWatch means that a caller may not learn who watches a path.
var ErrHiddenWatch = errors.New("you may not read that znode, or one above it")

// DescribeConnection needs what the chain has of the session, since the port does not know what it did.
func DescribeConnection(d port.Detail, held chain.SessionDetails) *health.Connection {
	_, mean, _ := held.Activity.Latencies()
	return &health.Connection{
		Client: d.Peer.String(), Established: d.Established.UTC(), TimeoutMs: d.Timeout.Milliseconds(),
		Received: d.Received, Sent: d.Sent, Queued: d.Queued,
		LastOperation: held.Activity.Op.Call(), MeanLatencyMs: float64(mean) / float64(time.Millisecond),
	}
}

// SessionState returns what this server knows of a session.
func SessionState(clients *port.Port, serving *chain.Chain, id health.SessionID) (state health.SessionState) {
	held, isOpen := serving.SessionDetails(int64(id))
	if !isOpen {
		return state
	}
	if d, isConnected := clients.DetailOf(held.Client); isConnected {
		state.Connection = DescribeConnection(d, held)
	} else if deadline, isKnown := serving.Deadline(int64(id)); isKnown {
		state.ExpiresInMs = new(max(time.Until(deadline).Milliseconds(), 0))
	}
	return state
}

// SessionSearch matches a session by its id in any form, or by a part of its id in hex or of its address.
func SessionSearch(text string) func(port.Detail) bool {
	var whole health.SessionID
	text = strings.ToLower(strings.TrimSpace(text))
	isID := whole.UnmarshalText([]byte(text)) == nil
	return func(d port.Detail) bool {
		id := health.SessionID(d.Session)
		return text == "" || isID && id == whole || strings.Contains(id.String(), text) || strings.Contains(d.Peer.String(), text)
	}
}

// Watchers lists this server's sessions that watch a path.
func Watchers(clients *port.Port, serving *chain.Chain, who *auth.Principal, q health.WatcherQuery) (found health.Watchers, err error) {
	if !strings.HasPrefix(q.Path, "/") || serving.VisibleTo(who).HidesWatch(q.Path) {
		return found, ErrHiddenWatch
	}
	order := CompareWatchers
	if q.IsBackward {
		order = func(a, b health.Watcher) int { return CompareWatchers(b, a) }
	}
	nearest := base.NewLeast(min(max(q.Limit, 1), health.MaxWatchers), order)
	matches := SessionSearch(q.Search)
	for client, kinds := range serving.Watchers(q.Path) {
		d, isConnected := clients.DetailOf(client)
		switch id := health.SessionID(d.Session); {
		case !isConnected || !matches(d):
		case (id > q.Cursor) != q.IsBackward:
			nearest.Add(health.Watcher{ID: id, Client: d.Peer.String(), Kinds: kinds.Names()})
		case q.IsBackward:
			found.More++
		}
	}
	var farther int
	if found.Items, farther = nearest.Sorted(); !q.IsBackward {
		found.More = farther
	}
	return found, nil
}

// CompareWatchers orders them by id.
func CompareWatchers(a, b health.Watcher) int { return cmp.Compare(a.ID, b.ID) }
