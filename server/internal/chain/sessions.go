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

	errMoved     = errors.New("the session has moved to another connection")
	errNoClients = errors.New("leaderServes is off")
)

// standaloneID is the server id in a standalone server's session ids.
const standaloneID = 1

// sessionTable is what a chain knows of sessions beyond the tree.
type sessionTable struct {
	serverID int64
	ids      session.IDs       // Under a route's locks.
	clients  map[int64]*Client // Those connected here, by session. Under the state's lock.
	resuming map[int64]*Client // The latest to ask for each session, until it is answered. Under the state's lock.
	locals   *localSessions
}

func newSessionTable(cfg *config.Config) sessionTable {
	serverID := int64(standaloneID)
	if cfg.Ensemble != nil {
		serverID = cfg.Ensemble.ID
	}
	return sessionTable{
		serverID: serverID, ids: session.NewIDs(serverID), clients: map[int64]*Client{}, resuming: map[int64]*Client{},
		locals: &localSessions{Tracker: session.NewTracker(cfg.Sessions)},
	}
}

// Connect opens or resumes the session that hello asks for. The caller must
// [Client.Detach] the client when its connection ends.
func (c *Chain) Connect(hello proto.ConnectRequest, who *auth.Principal, out *Outbox) (*Client, error) {
	return c.term().connect(hello, who, out)
}

func (t *Term) connect(hello proto.ConnectRequest, who *auth.Principal, out *Outbox) (*Client, error) {
	if !t.answers() {
		return nil, ErrStopped
	}
	if !t.TakesClients() {
		return nil, errNoClients
	}
	if t.IsReadOnly() && !t.IsReplica() && !hello.ReadOnly {
		return nil, errReadOnly
	}
	if err := t.catchUpWith(hello.LastZxidSeen); err != nil {
		return nil, err
	}
	client := &Client{
		Session: hello.Session, Timeout: session.Negotiate(t.cfg.Sessions, hello.TimeoutMs),
		chain: t.Chain, who: who, out: out, answered: base.NewSignal(), mayLackLogin: t.cfg.Auth.Required != nil,
		dialect: dialect{mayBeClickHouse: hello.ReadOnly},
	}
	client.account.Reach = t.reach
	client.requestsTenant.pool, client.repliesTenant.pool = out.budget.requests, out.budget.replies
	client.renewal, client.turnEnd = newLazyTimer(client.renewIfBusy), newLazyTimer(client.endTurn)
	var err error
	switch {
	case t.IsReplica():
		err = t.connectPortable(client, hello.Password)
	case client.Session != 0:
		defer t.endMove(client)
		err = t.resume(client, hello.Password)
	default:
		err = t.open(client)
	}
	if err != nil {
		return nil, err
	}
	t.state.Lock()
	defer t.state.Unlock()
	// A leader that is stopping may have dropped the request for a new session.
	if t.isClosed() || hello.Session == 0 && !client.local.Load() && !t.tree.HasSession(client.Session) {
		return nil, ErrStopped
	}
	if hello.Session != 0 && !t.IsReplica() && t.isOvertaken(client) {
		return nil, errMoved
	}
	if err := t.admit(client); err != nil {
		return nil, err
	}
	t.disconnect(client.Session) // A replica has not done so yet.
	t.clients[client.Session] = client
	// If another move came between, it may have been the later one.
	client.mayBeHeld = hello.Session == 0 || client.local.Load() || client.moves == 1
	client.meter = t.usage.NewMeter(client.Session, who)
	client.activity = Activity{Op: proto.OpCreateSession, Xid: -1, Zxid: t.tree.Zxid(), Answered: time.Now()}
	return client, nil
}

func (t *Term) admit(client *Client) error {
	switch {
	case !client.local.Load():
		return t.route.admit(client)
	case !t.locals.Reset(client.Session, client.Timeout):
		return errMoved // It has just ended, or become global. The client's next try finds out which.
	}
	return nil
}

// catchUpWith waits for what another server has shown a client already.
func (t *Term) catchUpWith(seen int64) error {
	// The start of an epoch names no transaction, yet an Apache leader shows it to clients.
	isBehind := func() bool { return seen > max(t.state.Applied(), zxid.Make(t.epoch, 0)) }
	if !isBehind() {
		return nil
	}
	if err := t.orderAndWait(func() {}); err != nil || !isBehind() {
		return err
	}
	return fmt.Errorf("%w (%s, against %s): if this server's data was reset, restart the client",
		ErrBehind, zxid.Hex(seen), zxid.Hex(t.state.Applied()))
}

func (t *Term) open(client *Client) (err error) {
	password, v := t.newPassword()
	if t.cfg.Modes.LocalSessions || t.IsReadOnly() {
		err = t.openLocal(client, v)
	} else {
		err = t.orderAndWait(func() {
			client.Session = t.ids.Next(t.tree.HasSession)
			t.route.openSession(client.Session, client.Timeout, v)
		})
	}
	// The verifier that was committed decides, as a leader may have left it out.
	if _, isOwner := t.checkPassword(client.Session, password[:]); !isOwner {
		password = session.DerivedPassword(t.cfg.Sessions.Secret, client.Session)
	}
	client.Password = password
	return err
}

// resume does nothing to a session until its password has been shown.
func (t *Term) resume(client *Client, password []byte) error {
	v, isOwner := t.checkPassword(client.Session, password)
	if !isOwner { // This server may be behind, or have a leader that has been replaced.
		if err := t.sync(); err != nil {
			return err
		}
		if v, isOwner = t.checkPassword(client.Session, password); !isOwner {
			return ErrNoSession
		}
	}
	copy(client.Password[:], password)
	t.beginMove(client)
	if client.local.Store(t.locals.Has(client.Session)); client.local.Load() {
		return t.orderAndWait(func() {})
	}
	// The session's next read must see the writes of its last connection.
	var open, isOvertaken bool
	switch err := t.orderAndWait(func() {
		if isOvertaken = t.isOvertaken(client); !isOvertaken {
			t.route.revalidate(client.Session, client.Timeout, &open)
		}
	}); {
	case err != nil:
		return err
	case isOvertaken:
		return errMoved
	case !open:
		return ErrNoSession
	case v != "" && t.cfg.Sessions.Passwords == config.ApachePasswords && !t.IsReadOnly():
		return t.handBackApachePassword(client, v)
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
func (c *Chain) Expire(id int64, by *auth.Principal) error { return c.term().expire(id, by) }

func (t *Term) expire(id int64, by *auth.Principal) error {
	if t.locals.Forget(id) {
		t.dropConnection(id)
		return nil
	}
	if t.IsReadOnly() {
		return ErrStopped
	}
	var open bool
	// A learner may not have heard yet of a session that another server opened.
	err := t.orderAndWait(func() {})
	if err == nil {
		err = t.orderAndWait(func() {
			if open = t.tree.HasSession(id); open {
				t.route.closeSession(id, auth.OperatorProofs(by))
			}
		})
	}
	if err == nil && !open {
		return ErrNoSession
	}
	return err
}

// SetIdentity stores data in the identity znode, and waits for the outcome.
func (t *Term) SetIdentity(data []byte) error {
	if !t.isLearner() {
		return t.orderAndWait(func() { t.route.setIdentity(0, data) })
	}
	return t.inOwnSession(func(id int64) { t.route.setIdentity(id, data) })
}

// Advance commits a transaction. That proves that this term's leader still has
// a quorum, and leaves this server ahead of all that was committed before.
func (t *Term) Advance() error { return t.inOwnSession(func(int64) {}) }

func (t *Term) inOwnSession(write func(session int64)) error {
	return t.orderAndWait(func() {
		id := t.ids.Next(t.tree.HasSession)
		t.route.openSession(id, t.cfg.Sessions.MaxTimeout, "")
		write(id)
		t.route.closeSession(id, auth.ServerProofs())
	})
}
