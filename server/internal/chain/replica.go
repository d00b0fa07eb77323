package chain

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/session"
	"github.com/paddock-zk/paddock/wal"
)

// ErrDiverged means that a [Replica]'s tree is not the ensemble's. It answers no more requests.
var ErrDiverged = errors.New("this replica's tree differs from the recorded digest")

// Replica is the chain of a server that only reads a bucket. It is read-only, but
// takes any client, and its tree goes on changing.
type Replica struct {
	*Term
	syncs    *fifo[barrier]
	known    fifo[int64] // For each of the oldest syncs, the zxid that it waits for.
	txn      txn.Txn
	diverged bool
	// trustedEpoch is the last in which a write has named its author. Only a Paddock leader does that, and it
	// checks each digest against its own tree. Apache can record a wrong one.
	trustedEpoch int64
}

// NewReplica returns a chain that serves state, which is from the given history. If it is frozen, no poll will come.
func NewReplica(cfg *config.Config, state *State, history session.History, isFrozen bool, log *slog.Logger) *Replica {
	route := &replicaRoute{readOnlyRoute: readOnlyRoute{state}, isFrozen: isFrozen}
	r := &Replica{Term: New(cfg, state, log).newTerm(ensemble.Looking, route, 0), syncs: &route.syncs, trustedEpoch: -1}
	r.locals.makePortable(history)
	if isFrozen { // Nobody could lift a quota.
		r.quotas.limiter.Set(nil)
		r.quotas.inForce = 0
	}
	r.begin()
	return r
}

// IsReplica reports whether c is a [Replica]'s.
func (c *Chain) IsReplica() bool { return c.locals.portable != nil }

// Apply applies committed transactions, and fires their watches.
func (r *Replica) Apply(records []wal.Record) error {
	r.beginCommit()
	defer r.endCommit()
	for _, record := range records {
		if record.Zxid() <= r.tree.Zxid() { // The rest of its batch was refused.
			continue
		}
		if err := r.txn.Decode(record); err != nil {
			return fmt.Errorf("transaction %s cannot be read: %w; if a later release wrote it, upgrade this server", zxid.Hex(record.Zxid()), err)
		}
		if r.txn.Type == proto.OpReconfig { // A replica names no members.
			r.txn.Data = []byte{}
		}
		if r.txn.Author != "" {
			r.trustedEpoch = zxid.Epoch(r.txn.Zxid)
		}
		switch agrees := r.apply(&r.txn); {
		case agrees:
		case r.cfg.Tree.Digest && zxid.Epoch(r.txn.Zxid) == r.trustedEpoch:
			r.end()
			return fmt.Errorf("%w at %s", ErrDiverged, zxid.Hex(r.txn.Zxid))
		case !r.diverged:
			r.diverged = true
			r.log.Error(ErrDiverged.Error()+"; run 'paddock bucket verify'", "zxid", zxid.Hex(r.txn.Zxid))
		}
		r.notifyClients(&r.txn, nil)
		r.spend(unitsOf(len(record)))
	}
	return nil
}

// Syncs returns how many wait. A poll that begins after this call can answer them.
func (r *Replica) Syncs() int {
	r.orderMu.Lock()
	defer r.orderMu.Unlock()
	return r.syncs.len()
}

// Polled has the oldest syncs wait for known, which a poll has found to be the bucket's last zxid, and answers those
// that the tree has reached. It also drops those whose clients have gone, so it must follow a failed poll too.
func (r *Replica) Polled(syncs int, known int64) {
	r.beginCommit()
	defer r.endCommit()
	for r.known.len() < syncs {
		*r.known.push() = known
	}
	for r.syncs.len() > 0 {
		// What an earlier poll knew of may since have been made void.
		isReached := r.known.len() > 0 && min(*r.known.front(), known) <= r.tree.Zxid()
		if !isReached && !r.syncs.front().client.detached {
			return
		}
		if r.releaseBarrier(r.syncs); r.known.len() > 0 {
			r.known.pop()
		}
	}
}

type replicaRoute struct {
	readOnlyRoute
	isFrozen bool
	syncs    fifo[barrier]
}

// addBarrier waits only for a client's sync. One that has seen a later state does better to try another server.
func (r *replicaRoute) addBarrier(b barrier) bool {
	if b.client == nil || r.isFrozen {
		return false
	}
	*r.syncs.push() = b
	return true
}
