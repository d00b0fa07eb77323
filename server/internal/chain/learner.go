package chain

import (
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/acl"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/prep"
	"github.com/paddock-zk/paddock/server/internal/session"
)

// Learner is a term as a follower or an observer. The leader sends it no
// replies: it makes exactly one transaction of each write, in the order sent,
// and the learner answers its client from that.
type Learner struct {
	*Term
	peer ensemble.Term

	barriers      fifo[barrier]
	revalidations fifo[*bool]
	unsent        []ensemble.Request // Until handOver.
	bodies        []byte             // Of those.
}

// NewLearner begins a term of c's.
func NewLearner(c *Chain, peer ensemble.Term) *Learner {
	l := &Learner{peer: peer}
	l.Term = c.newTerm(peer.Role(), l, peer.Epoch())
	l.leaderIsPlain = !peer.LeaderRunsExtensions()
	l.begin()
	return l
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
	case next.isExtended && c.chain.term().leaderIsPlain:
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
		l.peer.Forward(l.unsent...)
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
	l.peer.Revalidate(ensemble.Session{ID: id, TimeoutMs: int32(timeout.Milliseconds())})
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
	l.peer.Sync(session, b.confirm)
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
	if l.touched == nil {
		l.touched = map[int64]time.Duration{}
	}
	l.touched[client.Session] = client.Timeout
	return true
}

func (l *Learner) flush() { l.peer.Flush() }

func (l *Learner) strand(h *hold) { h.strandSyncs(&l.barriers) }
