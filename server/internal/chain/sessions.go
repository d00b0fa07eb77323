package chain

import (
	"context"
	"crypto/subtle"
	"errors"
	"time"

	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/txn"
	"github.com/paddock-zk/paddock/internal/zxid"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/outbox"
	"github.com/paddock-zk/paddock/server/internal/prep"
	"github.com/paddock-zk/paddock/server/internal/session"
	"github.com/paddock-zk/paddock/wal"
)

var (
	// ErrNoSession means that a session is over, unknown, or not the caller's.
	ErrNoSession = errors.New("no such session")
	// ErrBehind means that a client has seen a later state than this server has.
	ErrBehind = errors.New("the client has seen a later zxid than this server's")
)

// Connect opens or resumes the session that hello asks for. The caller must
// [Client.Detach] the client when its connection ends.
func (c *Chain) Connect(hello proto.Hello, who *auth.Principal, out *outbox.Outbox) (*Client, error) {
	if hello.LastZxidSeen > c.Committed() {
		return nil, ErrBehind
	}
	client := &Client{
		Session: hello.Session, Timeout: c.sessions.Negotiate(hello.TimeoutMs),
		chain: c, who: who, out: out, progress: make(chan struct{}, 1),
	}
	var err error
	if client.Session == 0 {
		err = c.open(client)
	} else {
		err = c.resume(client, hello.Password)
	}
	if err != nil {
		return nil, err
	}
	c.state.Lock()
	defer c.state.Unlock()
	if !c.sessions.Touch(client.Session, client.Timeout) {
		return nil, ErrNoSession
	}
	c.disconnect(client.Session) // Two connections may race to resume.
	c.clients[client.Session] = client
	return client, nil
}

func (c *Chain) open(client *Client) error {
	client.Session = c.sessions.Issue(client.Timeout)
	return c.await(c.proposeOwn(func(x *txn.Txn) wal.Record {
		return c.prep.OpenSession(x, prep.Origin{Session: client.Session, TimeMs: time.Now().UnixMilli()}, client.Timeout)
	}))
}

func (c *Chain) resume(client *Client, password []byte) error {
	// As in Apache, the old connection goes even if the password is wrong.
	c.state.Lock()
	c.disconnect(client.Session)
	c.state.Unlock()
	if want := session.Password(client.Session); subtle.ConstantTimeCompare(password, want[:]) != 1 {
		return ErrNoSession
	}
	// The session's next read must see the writes of its last connection.
	return c.await(c.proposeOwn(func(*txn.Txn) wal.Record { return nil }))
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
		c.watches.Forget(client)
	}
}

// Expire ends a session now, and waits until its ephemerals are gone.
func (c *Chain) Expire(id int64) error {
	if !c.sessions.Forget(id) {
		return ErrNoSession
	}
	return c.await(c.proposeClose(id))
}

// ExpireSilentSessions runs until ctx ends.
func (c *Chain) ExpireSilentSessions(ctx context.Context) {
	expire := func(id int64) {
		c.log.Info("session expired", "session", zxid.Hex(id))
		c.proposeClose(id)
	}
	for _, id := range c.lost { // An ephemeral must not outlive its session.
		expire(id)
	}
	c.sessions.Run(ctx, expire)
}

func (c *Chain) proposeClose(id int64) <-chan struct{} {
	return c.proposeOwn(func(x *txn.Txn) wal.Record {
		from := prep.Origin{Session: id, TimeMs: time.Now().UnixMilli()}
		return c.prep.Write(x, from, &proto.Request{Op: proto.OpCloseSession})
	})
}
