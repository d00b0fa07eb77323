package chain

import (
	"errors"
	"fmt"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/session"
)

var (
	// ErrNoSession means that a session is over, unknown, or not the caller's.
	ErrNoSession = errors.New("no such session")
	// ErrBehind means that a client has seen a later state than this server has.
	ErrBehind = errors.New("the client has seen a later zxid than this server's")

	errMoved     = errors.New("the session has moved to another server")
	errNoClients = errors.New("leaderServes is off")
)

// standaloneID is the server id in a standalone server's session ids.
const standaloneID = 1

// sessionTable is what a chain knows of sessions beyond the tree.
type sessionTable struct {
	// AllMembersVerify reports whether the other members can check a random password.
	// It is set before the first connection, unless sessions cannot leave this chain.
	AllMembersVerify func() bool

	serverID int64
	ids      session.IDs       // Under a route's locks.
	clients  map[int64]*Client // Those connected here, by session. Under the state's lock.
	locals   *localSessions
}

func newSessionTable(cfg *config.Config) sessionTable {
	serverID := int64(standaloneID)
	if cfg.Ensemble != nil {
		serverID = cfg.Ensemble.ID
	}
	return sessionTable{
		serverID: serverID, ids: session.NewIDs(serverID), clients: map[int64]*Client{},
		locals: &localSessions{Tracker: session.NewTracker(cfg.Sessions)},
	}
}

// Connect opens or resumes the session that hello asks for. The caller must
// [Client.Detach] the client when its connection ends.
func (c *Chain) Connect(hello proto.ConnectRequest, who *auth.Principal, out *Outbox) (*Client, error) {
	if !c.TakesClients() {
		return nil, errNoClients
	}
	if c.IsReadOnly() && !c.IsReplica() && !hello.ReadOnly {
		return nil, errReadOnly
	}
	if err := c.catchUpWith(hello.LastZxidSeen); err != nil {
		return nil, err
	}
	client := &Client{
		Session: hello.Session, Timeout: session.Negotiate(c.cfg.Sessions, hello.TimeoutMs),
		chain: c, who: who, out: out, answered: base.NewSignal(), mayLackLogin: c.cfg.Auth.Required != nil,
		dialect: dialect{mayBeClickHouse: hello.ReadOnly},
	}
	client.account.Reach = c.reach
	client.requestsTenant.pool, client.repliesTenant.pool = out.budget.requests, out.budget.replies
	client.renewal, client.turnEnd = newLazyTimer(client.renewIfBusy), newLazyTimer(client.endTurn)
	var err error
	switch {
	case c.IsReplica():
		err = c.connectPortable(client, hello.Password)
	case client.Session != 0:
		err = c.resume(client, hello.Password)
	default:
		err = c.open(client)
	}
	if err != nil {
		return nil, err
	}
	c.state.Lock()
	defer c.state.Unlock()
	// A leader that is stopping may have dropped the request for a new session.
	if c.isClosed() || hello.Session == 0 && !client.local.Load() && !c.tree.HasSession(client.Session) {
		return nil, ErrStopped
	}
	if err := c.admit(client); err != nil {
		return nil, err
	}
	c.disconnect(client.Session) // Two connections may race to resume.
	c.clients[client.Session] = client
	client.meter = c.usage.NewMeter(client.Session, who)
	client.activity = Activity{Op: proto.OpCreateSession, Xid: -1, Zxid: c.tree.Zxid(), Answered: time.Now()}
	return client, nil
}

func (c *Chain) admit(client *Client) error {
	switch {
	case !client.local.Load():
		return c.route.admit(client)
	case !c.locals.Touch(client.Session, client.Timeout):
		return errMoved // It has just ended, or become global. The client's next try finds out which.
	}
	return nil
}

// catchUpWith waits for what another server has shown a client already.
func (c *Chain) catchUpWith(seen int64) error {
	isBehind := func() bool { return seen > max(c.state.Applied(), c.epochStart) }
	if !isBehind() {
		return nil
	}
	if err := c.orderAndWait(func() {}); err != nil || !isBehind() {
		return err
	}
	return fmt.Errorf("%w (%s, against %s): if this server's data was reset, restart the client",
		ErrBehind, zxid.Hex(seen), zxid.Hex(c.state.Applied()))
}

func (c *Chain) open(client *Client) (err error) {
	password, v := c.newPassword()
	if c.cfg.Modes.LocalSessions || c.IsReadOnly() {
		err = c.openLocal(client, v)
	} else {
		err = c.orderAndWait(func() {
			client.Session = c.ids.Next(c.tree.HasSession)
			c.route.openSession(client.Session, client.Timeout, v)
		})
	}
	// The verifier that was committed decides, as a leader may have left it out.
	if _, isOwner := c.checkPassword(client.Session, password[:]); !isOwner {
		password = session.DerivedPassword(c.cfg.Sessions.Secret, client.Session)
	}
	client.Password = password
	return err
}

// resume does nothing to a session until its password has been shown.
func (c *Chain) resume(client *Client, password []byte) error {
	v, isOwner := c.checkPassword(client.Session, password)
	if !isOwner { // This server may be behind, or have a leader that has been replaced.
		if err := c.sync(); err != nil {
			return err
		}
		if v, isOwner = c.checkPassword(client.Session, password); !isOwner {
			return ErrNoSession
		}
	}
	copy(client.Password[:], password)
	c.dropConnection(client.Session)
	if client.local.Store(c.locals.Has(client.Session)); client.local.Load() {
		return c.orderAndWait(func() {})
	}
	// The session's next read must see the writes of its last connection.
	var open bool
	switch err := c.orderAndWait(func() { c.route.revalidate(client.Session, client.Timeout, &open) }); {
	case err != nil:
		return err
	case !open:
		return ErrNoSession
	case v != "" && c.cfg.Sessions.Passwords == config.ApachePasswords && !c.IsReadOnly():
		return c.handBackApachePassword(client, v)
	}
	return nil
}

func (c *Chain) dropConnection(session int64) {
	c.state.Lock()
	defer c.state.Unlock()
	c.disconnect(session)
}

// disconnect ends a session's connection, if it has one. It needs the write lock.
func (c *Chain) disconnect(session int64) {
	if client := c.clients[session]; client != nil {
		c.detach(client)
		client.out.HangUp()
	}
}

func (c *Chain) detach(client *Client) {
	if !client.detached {
		client.detached = true
		delete(c.clients, client.Session)
		c.commit.spent += min(c.watches.PathsOf(client), commitUnits)
		c.watches.Forget(client)
		client.meter.Flush(time.Now())
	}
}

// Expire ends a session now for an operator, who may be nil, and waits until its ephemerals are gone.
func (c *Chain) Expire(id int64, by *auth.Principal) error {
	if c.locals.Forget(id) {
		c.dropConnection(id)
		return nil
	}
	if c.IsReadOnly() {
		return ErrStopped
	}
	var open bool
	// A learner may not have heard yet of a session that another server opened.
	err := c.orderAndWait(func() {})
	if err == nil {
		err = c.orderAndWait(func() {
			if open = c.tree.HasSession(id); open {
				c.route.closeSession(id, auth.OperatorProofs(by))
			}
		})
	}
	if err == nil && !open {
		return ErrNoSession
	}
	return err
}

// SetIdentity stores data in the identity znode, and waits for the outcome.
func (c *Chain) SetIdentity(data []byte) error {
	if !c.isLearner() {
		return c.orderAndWait(func() { c.route.setIdentity(0, data) })
	}
	return c.inOwnSession(func(id int64) { c.route.setIdentity(id, data) })
}

// Advance commits a transaction. That proves that this term's leader still has
// a quorum, and leaves this server ahead of all that was committed before.
func (c *Chain) Advance() error { return c.inOwnSession(func(int64) {}) }

func (c *Chain) inOwnSession(write func(session int64)) error {
	return c.orderAndWait(func() {
		id := c.ids.Next(c.tree.HasSession)
		c.route.openSession(id, c.cfg.Sessions.MaxTimeout, "")
		write(id)
		c.route.closeSession(id, auth.ServerProofs())
	})
}
