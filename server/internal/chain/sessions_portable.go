package chain

import (
	"errors"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/paddock-zk/paddock/server/internal/session"
)

// A replica's sessions are local and portable. If a replica that has restarted, or stands behind the same
// address as others, turned them away, most clients would try for ever.

var errForeignSession = errors.New("this server is a replica, and the session is not a replica's; list members or replicas for a client, and not both")

// portableSessions is what a replica knows of its sessions, beyond those that are live.
type portableSessions struct {
	history session.History
	ended   *lru.Cache[int64, struct{}]
}

func (l *localSessions) makePortable(history session.History) {
	l.portable = &portableSessions{history: history}
	l.portable.ended, _ = lru.New[int64, struct{}](endedSessions) // It fails only on a size below one.
}

// connectPortable opens a session, or resumes one of any replica's. A member's session may
// live on, so it is turned away, and not told that it has expired.
func (c *Chain) connectPortable(client *Client, password []byte) error {
	own := c.locals.portable
	switch history, isPortable := session.CheckPortable(client.Session, password); {
	case client.Session == 0:
		client.Session, client.Password = session.NewPortable(own.history)
	case !isPortable && !c.locals.Has(client.Session):
		return errForeignSession
	case !isPortable || history != own.history || own.ended.Contains(client.Session):
		return ErrNoSession
	default:
		copy(client.Password[:], password)
	}
	client.local.Store(true)
	c.locals.Track(client.Session, client.Timeout)
	return nil
}
