package chain

import (
	"iter"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/watch"
)

// This file reads for someone who has no session. Its lists take a lock for a few
// items at a time, so one that is long may mix what was there at different moments.

// TakesClients is false on a leader that has been told to serve none.
func (c *Chain) TakesClients() bool {
	return c.term().role != ensemble.Leading || c.cfg.Ensemble == nil || c.cfg.Ensemble.LeaderServes
}

// Browse returns a znode and its children, or the code that getData would give who.
func (c *Chain) Browse(who *auth.Principal, path string) (n tree.Node, children iter.Seq[tree.Child], code proto.Code) {
	c.state.RLock()
	defer c.state.RUnlock()
	if code := (&Client{chain: c, who: who}).lookUp(path, acl.Read, &n); code != proto.OK {
		return tree.Node{}, nil, code
	}
	return n, base.UnderBriefLocks(c.state.RLocker(), c.tree.BrowseChildren(path)), proto.OK
}

// Descendants counts the znodes below path, which [Chain.Browse] has let its caller read.
func (c *Chain) Descendants(path string) int {
	c.state.RLock()
	defer c.state.RUnlock()
	if c.tree.Get(path) == nil {
		return 0
	}
	return c.tree.Descendants(path)
}

// Watched yields every path that is watched on this server.
func (c *Chain) Watched() iter.Seq[watch.Watched] { return c.watches.Browse() }

// Watchers returns how each of this server's clients watches path.
func (c *Chain) Watchers(path string) map[*Client]watch.Kinds {
	byClient := map[*Client]watch.Kinds{}
	for client, kind := range c.watches.BrowseWatchers(path) {
		byClient[client] |= kind
	}
	return byClient
}

// Deadline returns when a session will expire, if this server leads.
func (c *Chain) Deadline(session int64) (deadline time.Time, isKnown bool) {
	if leader, leads := c.term().route.(*Leader); leads {
		return leader.sessions.Deadline(session)
	}
	return deadline, false
}

// SessionDetails is what a session has. Only the server that it is connected to knows its watches and its activity.
type SessionDetails struct {
	Client                       *Client // Nil unless it is connected here.
	EphemeralCount, WatchedCount int
	Activity                     Activity

	Ephemerals iter.Seq[string]
	Watched    iter.Seq[watch.Watched]
}

// SessionDetails also reports whether the session is open, as far as this server knows.
func (c *Chain) SessionDetails(session int64) (h SessionDetails, isOpen bool) {
	c.state.Lock() // Those who hold it to read still note their activity.
	defer c.state.Unlock()
	client, activity := c.clients[session], NoActivity()
	if client != nil {
		activity = client.activity
	}
	count, _ := c.tree.MeasureEphemerals(session)
	return SessionDetails{
		EphemeralCount: count, Ephemerals: c.state.browsePaths(c.tree.BrowseEphemerals(session)),
		WatchedCount: c.watches.PathsOf(client), Watched: c.watches.BrowseOf(client),
		Client: client, Activity: activity,
	}, client != nil || c.tree.HasSession(session)
}
