package chain

import (
	"log/slog"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/config"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/prep"
	"github.com/paddock-zk/paddock/server/internal/session"
)

// Learner is the chain of a follower or an observer. The leader sends it no
// replies: it makes exactly one transaction of each write, in the order sent,
// and the learner answers its client from that.
type Learner struct {
	*Chain
	term ensemble.Term

	forwarded     fifo[*Client] // One entry for each write at the leader.
	barriers      fifo[barrier]
	revalidations fifo[*bool]
	unsent        []ensemble.Request // Until handOver.
	bodies        []byte             // Of those.
	txn           txn.Txn
	diverged      bool

	touchedMu sync.Mutex
	touched   map[int64]time.Duration
}

// NewLearner returns the chain that serves state for term.
func NewLearner(cfg *config.Config, state *State, term ensemble.Term, log *slog.Logger) *Learner {
	state.RLock()
	defer state.RUnlock()
	l := &Learner{term: term, touched: map[int64]time.Duration{}}
	l.Chain = newChain(cfg, state, term.Role(), l, term.Epoch(), log)
	l.leaderIsPlain = !term.LeaderRunsExtensions()
	return l
}

// Apply applies committed entries, and answers the clients that wrote them.
func (l *Learner) Apply(entries []ensemble.Entry) error {
	l.beginCommit()
	defer l.endCommit()
	for _, entry := range entries {
		x := &l.txn
		if err := l.decode(entry); err != nil {
			return err
		}
		// It is not fatal, as an Apache leader can record a wrong digest.
		if !l.apply(x) && !l.diverged {
			l.diverged = true
			l.log.Error("this server's tree differs from the leader's; compare the servers with the hash word, "+
				"and empty the data directory of the one that stands alone", "zxid", zxid.Hex(x.Zxid))
		}
		var author *Client
		if l.forwarded.len() > 0 && (*l.forwarded.front()).wrote(x) {
			author = *l.forwarded.front()
			l.forwarded.pop()
		}
		l.notifyClients(x, author)
		l.spend(unitsOf(len(entry.Data)))
	}
	return nil
}

func (l *Learner) decode(entry ensemble.Entry) (err error) {
	if len(entry.Data) < lightUnits*bytesPerUnit {
		return decode(&l.txn, entry)
	}
	l.amongReaders(func() { err = decode(&l.txn, entry) })
	return err
}

// wrote reports whether x is the outcome of c's oldest write. A session's other
// server, or its expiry, can produce a transaction with the same xid.
func (c *Client) wrote(x *txn.Txn) bool {
	write := c.waiting.front()
	return x.Session == c.Session && x.Cxid == write.Xid && x.CouldAnswer(&write.Request)
}

// Synced takes the leader's answer to the oldest sync.
func (l *Learner) Synced() {
	l.beginCommit()
	defer l.endCommit()
	if l.barriers.len() > 0 {
		l.releaseBarrier(&l.barriers)
	}
}

// Revalidated takes the leader's answer about the oldest session that is resuming.
func (l *Learner) Revalidated(_ int64, open bool) {
	l.state.Lock()
	defer l.state.Unlock()
	if l.revalidations.len() > 0 {
		**l.revalidations.front() = open
		l.revalidations.pop()
	}
}

// TakeTouched returns the sessions that were heard from since the last call.
func (l *Learner) TakeTouched() []ensemble.Session {
	l.touchedMu.Lock()
	defer l.touchedMu.Unlock()
	sessions := make([]ensemble.Session, 0, len(l.touched))
	for id, timeout := range l.touched {
		sessions = append(sessions, ensemble.Session{ID: id, TimeoutMs: int32(timeout.Milliseconds())})
	}
	clear(l.touched)
	return sessions
}

// refuseBeforeForwarding refuses what an Apache leader would mishandle or wrongly allow.
func (c *Client) refuseBeforeForwarding(next *request) {
	switch {
	case next.code != proto.OK: // It would reuse a zxid for a malformed request.
	case next.isExtended && c.chain.leaderIsPlain:
		next.code, next.last = proto.Unimplemented, true
	case prep.ChangesReserved(&next.Request, c.who):
		next.code = proto.NoAuth
	}
	next.proposes = next.code == proto.OK
}

func (l *Learner) forward(session int64, req *proto.Request, who []ensemble.Identity) {
	start := len(l.bodies)
	l.bodies = req.AppendBody(l.bodies)
	l.unsent = append(l.unsent, ensemble.Request{Session: session, Cxid: req.Xid, Op: int32(req.Op), Body: l.bodies[start:], Who: who})
}

func (l *Learner) handOver() {
	if len(l.unsent) > 0 {
		l.term.Forward(l.unsent...)
		l.unsent, l.bodies = base.Recycle(l.unsent, maxIdleRing), base.RecycleBytes(l.bodies)
	}
}

func (l *Learner) write(from *Client, next *request, _ time.Time) {
	*l.forwarded.push() = from
	l.forward(from.Session, &next.Request, from.who.Proofs())
}

func (l *Learner) openSession(id int64, timeout time.Duration, v session.Verifier) {
	body := append(jute.AppendInt32(nil, int32(timeout.Milliseconds())), v...) // An Apache leader reads only the timeout.
	l.unsent = append(l.unsent, ensemble.Request{Session: id, Op: int32(proto.OpCreateSession), Body: body})
}

func (l *Learner) closeSession(id int64, by []ensemble.Identity) {
	l.forward(id, &proto.Request{Op: proto.OpCloseSession}, by)
}

func (l *Learner) setIdentity(session int64, data []byte) {
	req := proto.Request{Xid: 1, Op: proto.OpSetData, Path: tree.IdentityPath, Data: data, Version: proto.AnyVersion}
	if l.tree.Get(tree.IdentityPath) == nil {
		req.Op, req.ACL = proto.OpCreate, []acl.Entry{acl.Anyone(acl.Read)}
	}
	l.forward(session, &req, auth.ServerProofs())
}

func (l *Learner) revalidate(id int64, timeout time.Duration, open *bool) {
	*l.revalidations.push() = open
	l.handOver()
	l.term.Revalidate(ensemble.Session{ID: id, TimeoutMs: int32(timeout.Milliseconds())})
}

func (l *Learner) addBarrier(b barrier) bool {
	if b.confirm && l.syncNeedsWrite() {
		l.forward(0, &deleteRoot, nil)
	}
	*l.barriers.push() = b
	var session int64
	if b.client != nil {
		session = b.client.Session
	}
	l.handOver()
	l.term.Sync(session, b.confirm)
	return true
}

func (l *Learner) admit(client *Client) error {
	if !l.tree.HasSession(client.Session) {
		return ErrNoSession
	}
	l.touch(client)
	return nil
}

func (l *Learner) touch(client *Client) bool {
	l.touchedMu.Lock()
	defer l.touchedMu.Unlock()
	l.touched[client.Session] = client.Timeout
	return true
}

func (l *Learner) flush() { l.term.Flush() }
