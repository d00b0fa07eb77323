package chain

import (
	"context"
	"slices"
	"sync"

	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/session"
)

// A local session is known to one chain alone, and takes no transaction to open
// or close. It may write, but must become global to own an ephemeral.

// localSessions is safe for concurrent use.
type localSessions struct {
	*session.Tracker
	verifiers sync.Map          // A session.Verifier for each id.
	portable  *portableSessions // Nil except on a replica.
}

func (l *localSessions) verifier(id int64) (v session.Verifier, isOpen bool) {
	stored, isOpen := l.verifiers.Load(id)
	v, _ = stored.(session.Verifier)
	return v, isOpen
}

// Forget reports whether the session was live.
func (l *localSessions) Forget(id int64) bool {
	defer l.verifiers.Delete(id) // Last, so that an upgrade which finds the session live has found its verifier.
	if l.portable != nil {
		l.portable.ended.Add(id, struct{}{})
	}
	return l.Tracker.Forget(id)
}

// ExpireLocalSessions runs until ctx ends.
func (c *Chain) ExpireLocalSessions(ctx context.Context) {
	c.locals.Run(ctx, c.state.RLocker(), func(id int64) {
		c.locals.Forget(id)
		c.dropConnection(id)
		c.log.Info("local session expired", "session", zxid.Hex(id))
	})
}

func (t *Term) openLocal(client *Client, v session.Verifier) error {
	if !t.order(func() { client.Session = t.ids.Next(t.tree.HasSession) }) {
		return ErrStopped
	}
	client.local.Store(true)
	t.locals.verifiers.Store(client.Session, v)
	t.locals.Track(client.Session, client.Timeout)
	return nil
}

// checkLocalWrite takes a local session's write or sync before its route does, under the route's locks.
func (c *Client) checkLocalWrite(write *request) {
	chain := c.chain
	v, _ := chain.locals.verifier(c.Session)
	switch {
	case write.Op == proto.OpCloseSession:
		chain.locals.Forget(c.Session)
		write.proposes = false
	case write.syncs && chain.IsReplica():
	case chain.IsReadOnly():
		write.code, write.proposes, write.syncs = proto.NotReadOnly, false, false
	case write.code != proto.OK || !createsEphemeral(write.Request):
	case !chain.cfg.Modes.UpgradeSessions:
		write.code, write.proposes = proto.EphemeralOnLocalSession, false
	case !chain.locals.Forget(c.Session):
		write.code, write.proposes = proto.SessionExpired, false
	default:
		c.local.Store(false)
		chain.term().route.openSession(c.Session, c.Timeout, v)
	}
}

func createsEphemeral(req proto.Request) bool {
	return req.Op.IsCreate() && req.Mode.IsEphemeral() || slices.ContainsFunc(req.Parts, createsEphemeral)
}

// endedSessions is how many a leader remembers. It need do so only until every
// learner has applied the end, and dropped the session's connection.
const endedSessions = 1 << 16

// mayBeLocal reports whether a session could be local to a learner.
func (l *Leader) mayBeLocal(id int64) bool {
	return l.ended != nil && byte(id>>56) != byte(l.serverID) && !l.ended.Contains(id)
}
