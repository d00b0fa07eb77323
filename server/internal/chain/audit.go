package chain

import (
	"github.com/paddock-zk/paddock/internal/proto"
	"github.com/paddock-zk/paddock/internal/txn"
)

// audit records a transaction just applied: its author's write if that came
// through this server, and the ephemerals that it ends on every server.
func (c *Chain) audit(x *txn.Txn, author *Client) {
	if author != nil {
		c.state.Audit.Write(author.Session, author.who, &author.waiting.front().Request, x)
	}
	if x.Type != proto.OpCloseSession {
		return
	}
	for _, event := range c.commit.outcome.Events {
		if event.Type == proto.NodeDeleted {
			c.state.Audit.EphemeralGone(x.Session, event.Path)
		}
	}
}
