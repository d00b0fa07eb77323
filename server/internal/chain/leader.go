package chain

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/base/clock"
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/auth"
	"github.com/paddock-zk/paddock/server/internal/prep"
	"github.com/paddock-zk/paddock/server/internal/session"
	"github.com/paddock-zk/paddock/wal"
)

// Leader is a term that orders writes, and decides when sessions end.
type Leader struct {
	*Term
	txnLog       ensemble.Log // The replicated log, or a standalone server's own.
	sessions     *session.Tracker
	orphanOwners []int64 // Owners of ephemerals that had no session at the start.

	prep      *prep.Prep
	proposals fifo[proposal]
	unlogged  []ensemble.Entry // The last of those, until handOver.
	peer      ensemble.Term    // Nil on a standalone server, which nobody can replace.
	barriers  fifo[barrier]    // Those that wait only for a commit.
	syncs     fifo[barrier]    // Those that the term is to confirm.
	// owners holds the path whose writes count for each session. Those that linger on a session's
	// old server, or on its server's old link, must not follow its new ones.
	owners map[int64]ensemble.Origin
	remote *auth.Principal // Stands in for each learner's client in turn.
	// ended tells sessions that are over from a learner's local ones. It is nil without those.
	ended *lru.Cache[int64, struct{}]
	fault error // Of a commit.
}

type proposal struct {
	txn    txn.Txn
	client *Client // Nil unless it is connected here.
	size   int
}

// NewLeader begins a term of c's as the leader, or with no peer, as a standalone server. Every session gets a fresh timeout.
func NewLeader(c *Chain, peer ensemble.Term, txnLog ensemble.Log) *Leader {
	c.state.RLock()
	defer c.state.RUnlock()
	cfg := c.cfg
	var epoch int64
	if peer != nil {
		epoch = peer.Epoch()
	}
	l := &Leader{
		peer:     peer,
		txnLog:   txnLog,
		sessions: session.NewTracker(cfg.Sessions),
		prep:     prep.New(cfg.Tree, cfg.Network.MaxFrame, c.tree, c.log),
		owners:   map[int64]ensemble.Origin{},
		remote:   auth.NewPrincipal(&cfg.Auth, netip.Addr{}),
	}
	l.Term = c.newTerm(ensemble.Leading, l, epoch)
	defer l.begin()
	if cfg.Modes.LocalSessions {
		l.ended, _ = lru.New[int64, struct{}](endedSessions) // It fails only on a size below one.
	}
	l.prep.BeginEpoch(epoch)
	if cfg.Reconfig {
		l.prep.AllowReconfig(peer, cfg.Ensemble)
	}
	l.prep.OverQuota = func(path string) { l.metrics.QuotaRefusals.For(l.namespace(path)).Add(1) }
	for id, timeoutMs := range l.tree.Sessions() {
		l.sessions.Track(id, milliseconds(timeoutMs))
	}
	for owner := range l.tree.Owners() {
		if !l.tree.HasSession(owner) {
			l.orphanOwners = append(l.orphanOwners, owner)
		}
	}
	return l
}

// BeginEpoch has a standalone server's next zxid begin a later epoch. It must come before any request.
func (l *Leader) BeginEpoch(epoch int64) { l.prep.BeginEpoch(epoch) }

// NameAuthorsWhile keeps authors out of the history while allowed is false. It must come before any request.
func (l *Leader) NameAuthorsWhile(allowed func() bool) { l.prep.MayNameAuthors = allowed }

func milliseconds(ms int32) time.Duration { return time.Duration(ms) * time.Millisecond }

// Apply commits entries, which this leader has proposed.
func (l *Leader) Apply(entries []ensemble.Entry) error { return l.Commit(entries[len(entries)-1].Zxid) }

// Commit applies every proposal up to last, and answers those who waited for
// them. It fails only on a bug, and then for good.
func (l *Leader) Commit(last int64) error {
	l.beginCommit()
	defer l.endCommit()
	for ; l.fault == nil && l.proposals.len() > 0 && l.proposals.front().txn.Zxid <= last; l.proposals.pop() {
		p := l.proposals.front()
		if !l.apply(&p.txn) {
			l.fault = fmt.Errorf("transaction %s did not do what was proposed (tree digest %#x, not %#x): "+
				"this is a bug or failing memory; a restart rebuilds the tree from the log",
				zxid.Hex(p.txn.Zxid), l.tree.Digest(), p.txn.Digest)
			break
		}
		l.notifyClients(&p.txn, p.client)
		for l.barriers.len() > 0 && l.barriers.front().zxid <= p.txn.Zxid {
			l.releaseBarrier(&l.barriers)
		}
		l.spend(unitsOf(p.size))
	}
	return l.fault
}

// Synced takes the quorum's confirmation of the oldest sync.
func (l *Leader) Synced() {
	l.beginCommit()
	defer l.endCommit()
	l.releaseBarrier(&l.syncs)
}

// Forwarded proposes the writes of a learner's clients, one transaction for each.
func (l *Leader) Forwarded(from ensemble.Origin, requests []ensemble.Request) {
	for len(requests) > 0 {
		var count int
		for units := 0; count < len(requests) && units < sliceUnits; count++ {
			units += unitsOf(len(requests[count].Body))
		}
		l.proposeSlice(from, requests[:count])
		requests = requests[count:]
	}
}

func (l *Leader) proposeSlice(from ensemble.Origin, requests []ensemble.Request) {
	l.order(func() {
		now := clock.Now()
		defer l.writes.prepared(len(requests), now)
		origin := prep.Origin{Who: l.remote, TimeMs: now.UnixMilli()}
		for i := range requests {
			origin.Session, origin.Local, origin.Proofs = requests[i].Session, l.mayBeLocal(requests[i].Session), requests[i].Who
			l.remote.Assume(requests[i].Who)
			l.proposeForwarded(from, origin, &requests[i])
		}
	})
}

func (l *Leader) proposeForwarded(from ensemble.Origin, origin prep.Origin, r *ensemble.Request) {
	op := proto.Op(r.Op)
	if op == proto.OpCreateSession {
		body := jute.NewReader(r.Body)
		timeout := milliseconds(body.Int32())
		l.proposeSession(from, r.Session, timeout, session.Verifier(body.Rest()))
		return
	}
	req, code := proto.Request{Xid: r.Cxid}, proto.OK
	switch owner, owned := l.owners[r.Session]; {
	case owned && !from.Succeeds(owner) && op != proto.OpCloseSession:
		code = proto.SessionMoved // Any other refusal could pass for the answer to the new connection's write.
	case !op.IsWrite():
		code = proto.Unimplemented
	case req.AdoptBody(r.Cxid, op, r.Body) != nil:
		code = proto.MarshallingError
	case from.Link != owner.Link && (owned || l.sessions.Has(r.Session)): // It has been held through a new link, or a new term.
		l.owners[r.Session] = from
	}
	l.propose(nil, origin, &req, code)
}

// Revalidate moves a session to a learner, if it is open and the term has not been closed.
func (l *Leader) Revalidate(from ensemble.Origin, s ensemble.Session) (isOpen, hasMoved bool) {
	if l.locals.Has(s.ID) {
		return false, false
	}
	if !l.order(func() { hasMoved = l.move(from, s.ID, milliseconds(s.TimeoutMs)) }) {
		return true, false
	}
	l.dropConnection(s.ID) // Its writes must come before those of the new one.
	return hasMoved, hasMoved
}

func (l *Leader) here() ensemble.Origin { return ensemble.Origin{Server: l.serverID} }

func (l *Leader) move(to ensemble.Origin, id int64, timeout time.Duration) (open bool) {
	if open = l.sessions.Reset(id, timeout); open {
		l.owners[id] = to
		l.logMove(id)
	}
	return open
}

// Touch renews sessions that a learner has heard from.
func (l *Leader) Touch(sessions []ensemble.Session) {
	for _, s := range sessions {
		l.sessions.Touch(s.ID, milliseconds(s.TimeoutMs))
	}
}

// ExpireSilentSessions runs until ctx ends.
func (l *Leader) ExpireSilentSessions(ctx context.Context) {
	expire := func(id int64) {
		if l.order(func() { l.closeSession(id, auth.ServerProofs()) }) {
			l.metrics.SessionsExpired.Add(1)
			l.log.Info("session expired", "session", zxid.Hex(id))
		}
	}
	for _, id := range l.orphanOwners { // An ephemeral must not outlive its session.
		expire(id)
	}
	l.sessions.Run(ctx, l.state.RLocker(), expire)
}

// propose records a refusal unless code is OK.
func (l *Leader) propose(client *Client, from prep.Origin, req *proto.Request, code proto.Code) {
	p := l.proposals.push()
	p.client = client
	if code != proto.OK {
		l.append(l.prep.Refuse(&p.txn, from, req.Xid, code))
		return
	}
	if req.Op == proto.OpCloseSession {
		if l.writes.closes++; l.writes.closes%prepSample == 1 {
			defer l.timeClose(time.Now())
		}
		l.sessions.Forget(from.Session)
		if delete(l.owners, from.Session); l.ended != nil {
			l.ended.Add(from.Session, struct{}{})
		}
	}
	if l.append(l.prep.Write(&p.txn, from, req)); req.Op == proto.OpReconfig {
		l.handOver() // The next one's checks ask the term whether a change is pending.
	}
}

func (l *Leader) proposeSession(owner ensemble.Origin, id int64, timeout time.Duration, v session.Verifier) {
	if !v.IsValid() {
		v = "" // A later release's. Its server then derives the password.
	}
	switch {
	case !v.AcceptsApachePassword():
		l.sessions.Track(id, timeout)
		l.owners[id] = owner
	case !l.sessions.Has(id): // To amend it would bring it back.
		return
	}
	from := prep.Origin{Session: id, TimeMs: clock.Now().UnixMilli()}
	l.append(l.prep.OpenSession(&l.proposals.push().txn, from, timeout, string(v)))
}

func (l *Leader) write(from *Client, next *request, now time.Time) {
	origin := prep.Origin{Session: from.Session, Local: from.local.Load(), Who: from.who, Proofs: from.who.Proofs(), TimeMs: now.UnixMilli()}
	l.propose(from, origin, &next.Request, next.code)
}

func (l *Leader) openSession(id int64, timeout time.Duration, v session.Verifier) {
	l.proposeSession(l.here(), id, timeout, v)
}

func (l *Leader) closeSession(id int64, by []ensemble.Identity) {
	l.propose(nil, prep.Origin{Session: id, Proofs: by, TimeMs: clock.Now().UnixMilli()}, &proto.Request{Op: proto.OpCloseSession}, proto.OK)
}

func (l *Leader) setIdentity(_ int64, data []byte) {
	l.append(l.prep.SetIdentity(&l.proposals.push().txn, data, clock.Now().UnixMilli()))
}

func (l *Leader) revalidate(id int64, timeout time.Duration, open *bool) {
	*open = l.move(l.here(), id, timeout)
}

func (l *Leader) addBarrier(b barrier) bool {
	if b.confirm && l.syncNeedsWrite() {
		l.propose(nil, prep.Origin{TimeMs: clock.Now().UnixMilli()}, &deleteRoot, proto.BadArguments)
	}
	if b.confirm && l.peer != nil {
		*l.syncs.push() = b
		l.handOver()
		l.peer.Sync(0, true)
		return true
	}
	if l.proposals.len() == 0 {
		return false
	}
	b.zxid = l.prep.Zxid()
	*l.barriers.push() = b
	return true
}

func (l *Leader) admit(client *Client) error {
	switch {
	case !l.sessions.Touch(client.Session, client.Timeout):
		return ErrNoSession
	case l.owners[client.Session] != l.here():
		return errMoved
	}
	return nil
}

func (l *Leader) touch(client *Client) bool { return l.sessions.Touch(client.Session, client.Timeout) }

func (l *Leader) strand(h *hold) {
	for ; l.proposals.len() > 0; l.proposals.pop() {
		if client := l.proposals.front().client; client != nil {
			*l.forwarded.push() = client
		}
	}
	h.strandSyncs(&l.syncs)
}

func (l *Leader) flush() { l.txnLog.Flush() }

// append takes the record of the last of the proposals.
func (l *Leader) append(record wal.Record) {
	l.proposals.back().size = len(record)
	l.unlogged = append(l.unlogged, ensemble.Entry{Zxid: record.Zxid(), Data: record})
}

func (l *Leader) handOver() {
	if len(l.unlogged) > 0 {
		l.txnLog.Append(l.unlogged...)
		l.unlogged = base.Recycle(l.unlogged, maxIdleRing)
		l.prep.DropRecords()
	}
}
