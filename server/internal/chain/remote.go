package chain

import (
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

// This file applies what another server's term has committed: as a learner, or on the way to the next term.

// remoteWrites outlasts a term, as the next one may show what became of a write.
type remoteWrites struct {
	forwarded fifo[*Client] // One entry for each write that another leader is to commit, oldest first.
	txn       txn.Txn
	diverged  bool

	touchedMu sync.Mutex
	touched   map[int64]time.Duration // The sessions that the leader has yet to hear of.
}

// Apply applies committed entries, and answers the clients that wrote them.
func (c *Chain) Apply(entries []ensemble.Entry) error {
	c.beginCommit()
	defer c.endCommit()
	c.withholdWhileHeld()
	for _, entry := range entries {
		x := &c.txn
		if err := c.decode(entry); err != nil {
			return err
		}
		// It is not fatal, as an Apache leader can record a wrong digest.
		if !c.apply(x) && !c.diverged {
			c.diverged = true
			c.log.Error("this server's tree differs from the leader's; compare the servers with the hash word, "+
				"and empty the data directory of the one that stands alone", "zxid", zxid.Hex(x.Zxid))
		}
		var author *Client
		if c.forwarded.len() > 0 && (*c.forwarded.front()).wrote(x) {
			author = *c.forwarded.front()
			c.forwarded.pop()
		}
		c.notifyClients(x, author)
		c.spend(unitsOf(len(entry.Data)))
	}
	return nil
}

func (c *Chain) decode(entry ensemble.Entry) (err error) {
	if len(entry.Data) < lightUnits*bytesPerUnit {
		return decode(&c.txn, entry)
	}
	c.amongReaders(func() { err = decode(&c.txn, entry) })
	return err
}

// wrote reports whether x is the outcome of c's oldest write. A session's other
// server, or its expiry, can produce a transaction with the same xid.
func (c *Client) wrote(x *txn.Txn) bool {
	write := c.waiting.front()
	return x.Session == c.Session && x.Cxid == write.Xid && x.CouldAnswer(&write.Request)
}
