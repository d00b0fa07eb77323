package chain

import (
	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/server/internal/prep"
)

// A leader logs each resumption of a session as a move, before the new connection is answered. Every
// member then ends any earlier connection that it has, in its place in the history, whoever leads by then.

// logMove needs a route's locks. A standalone server has all of a session's connections itself.
func (l *Leader) logMove(id int64) {
	if l.peer != nil {
		l.propose(nil, prep.Origin{Session: id, TimeMs: clock.Now().UnixMilli()}, &proto.Request{Xid: txn.MoveCxid}, proto.SessionMoved)
	}
}

func (c *Chain) noteMove(id int64) {
	c.disconnect(id)
	if client := c.resuming[id]; client != nil {
		client.moves++
	}
}

// beginMove ends the session's connection here, and overtakes any other that is resuming it.
func (c *Chain) beginMove(client *Client) {
	c.state.Lock()
	defer c.state.Unlock()
	c.disconnect(client.Session)
	c.resuming[client.Session] = client
}

// isOvertaken needs the state's lock. Such a connection may neither move its session nor be admitted. If one
// connection's writes followed another's move to the leader, they would count however long both had lingered.
func (c *Chain) isOvertaken(client *Client) bool { return c.resuming[client.Session] != client }

func (c *Chain) endMove(client *Client) {
	c.state.Lock()
	defer c.state.Unlock()
	if c.resuming[client.Session] == client {
		delete(c.resuming, client.Session)
	}
}
