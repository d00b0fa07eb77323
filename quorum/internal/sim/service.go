package sim

import (
	"bytes"
	"slices"
	"time"

	"github.com/paddock-zk/paddock/internal/testkit/seeded"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
)

const maxPadding = 48

var (
	padding    = bytes.Repeat([]byte{'x'}, maxPadding)
	identities = []ensemble.Identity{{Scheme: "ip", ID: "127.0.0.1"}}
)

// service is an [ensemble.Service] with one client, whose session lasts for the term.
type service struct {
	*replica
	term             ensemble.Term
	session          int64
	ships, isStopped bool

	written, acknowledged int32 // The client's cxids.
	syncs                 []pendingSync
	revalidations         []int64
	isHeard               bool
	awaited               int32 // The write that shows recovery.

	// Only a leader uses these.
	proposed   int64
	successor  *machine
	forwarded  map[int64]int32 // Each session's last cxid.
	uploaded   int64
	uploadedAt time.Duration // When that lands.
}

// pendingSync is what must have been applied when a sync is answered.
type pendingSync struct {
	proposed  int64 // By this term's leader.
	committed int64 // By any leader.
	cxid      int32
}

func newService(r *replica, term ensemble.Term) *service {
	r.w.sessions++
	return &service{replica: r, term: term, session: r.w.sessions, proposed: zxid.Make(term.Epoch(), 0), forwarded: map[int64]int32{}}
}

func (s *service) leads() bool { return s.term.Role() == ensemble.Leading }

// burst is a few requests from the client. Other events may come before their Flush.
func (s *service) burst() {
	if s.w.now < s.readsUntil {
		s.sync()
		s.soon(s.flush)
		return
	}
	for range s.w.Between(1, 4) {
		switch s.w.IntN(8) {
		case 0:
			s.sync()
		case 1:
			s.revalidate()
		case 2:
			s.reconfigure()
		default:
			s.write()
		}
	}
	s.soon(s.flush)
}

func (s *service) flush() { s.handle(s.term.Flush) }

func bodyOf(cxid int32) []byte { return padding[:cxid*7%maxPadding] }

func (s *service) write() {
	s.written++
	s.isHeard = true
	if s.leads() {
		s.propose(write{s.session, s.written})
		return
	}
	body := bytes.Clone(bodyOf(s.written))
	s.term.Forward(ensemble.Request{Session: s.session, Cxid: s.written, Op: int32(proto.OpSetData), Body: body, Who: identities})
	clear(body) // A term keeps no slice that it is given.
}

func (s *service) propose(w write) {
	s.proposed++
	data := w.encode(s.proposed, bodyOf(w.cxid))
	s.term.Append(ensemble.Entry{Zxid: s.proposed, Data: data})
	clear(data)
}

// reconfigure proposes other roles for some machines, or for all, if a server would accept that.
func (s *service) reconfigure() {
	w := s.w
	if !w.reconfigurable || !s.leads() {
		return
	}
	active, isChanging := s.term.Membership()
	next, odds := ensemble.Membership{Version: s.proposed + 1}, seeded.Pick(w.Random, 1, 3, 3)
	for _, m := range w.machines {
		line, listed := active.Find(m.id)
		if w.OneIn(odds) {
			line, listed = m.line(), !w.OneIn(3)
			line.Observer = w.OneIn(4)
		}
		if listed {
			next.Members = append(next.Members, line)
		}
	}
	// A leader may not know yet that a follower has lost its disk. Only an operator can undo a change that needs that one.
	canHelp := func(m *machine) bool {
		line, _ := active.Find(m.id)
		return m.isIntact() && !line.Observer
	}
	if !isChanging && w.inFaultPhase() && s.term.HasQuorum(next.Members) && w.isQuorumOf(next.Members, canHelp) {
		s.tracef("proposes members %v", next.Voters())
		s.proposed, w.checker.proposedMembers = next.Version, next.Version
		s.term.Append(ensemble.Entry{Zxid: s.proposed, Data: write{session: reconfigSession}.encode(s.proposed, []byte(next.Text()))})
	}
}

func (s *service) sync() {
	pending := pendingSync{proposed: s.w.checker.epoch(s.term.Epoch()).proposed, cxid: s.written}
	// An operator's restore needs no quorum, so it can end a timeline unseen.
	if committed := s.w.checker.committed; committed.timeline() == s.state().timeline() {
		pending.committed = committed.last().Zxid
	}
	// Behind a write, which it cannot commit, a replaced leader would never get to the sync.
	if s.leads() && zxid.Epoch(pending.committed) > s.term.Epoch() && s.state().last().Zxid >= pending.proposed {
		if s.w.counts[staleSyncs]++; s.w.Flaw == SyncWithoutQuorum {
			s.requireFresh(pending)
		}
	}
	s.syncs = append(s.syncs, pending)
	s.term.Sync(s.session, true)
}

func (s *service) requireFresh(sync pendingSync) {
	if zxid.Epoch(sync.committed) > s.term.Epoch() {
		s.w.violate(FreshSync, "%v answers a sync in epoch %d, though %s was committed before it began", s.machine, s.term.Epoch(), zxid.Hex(sync.committed))
	}
}

func (s *service) revalidate() {
	if !s.leads() {
		s.w.sessions++
		s.revalidations = append(s.revalidations, s.w.sessions)
		s.term.Revalidate(sessionOf(s.w.sessions))
	}
}

// A session's id decides its timeout and whether it is open, so that either end can check them.
func sessionOf(id int64) ensemble.Session { return ensemble.Session{ID: id, TimeoutMs: int32(3 * id)} }
func isOpen(id int64) bool                { return id%2 == 0 }

func (s *service) Apply(entries []ensemble.Entry) error {
	s.require(!s.isStopped, "it applies through the service of a term that has ended")
	return s.apply(entries)
}

// answer acknowledges the client's writes.
func (s *service) answer(applied []ensemble.Entry) {
	for _, e := range applied {
		s.require(zxid.Epoch(e.Zxid) == s.term.Epoch(), "it applies another epoch's transaction during a term")
		if _, w := decodeWrite(e.Data); w.session == s.session {
			s.acknowledged++
			s.require(w.cxid == s.acknowledged, "its client's writes are skipped, repeated or out of order")
			s.w.counts[writes]++
		}
	}
}

func (s *service) Forwarded(from ensemble.Origin, requests []ensemble.Request) {
	s.require(s.leads() && from.Server != s.id, "it is forwarded writes that are not a learner's to its leader")
	for _, req := range requests {
		s.forwarded[req.Session]++
		s.require(req.Cxid == s.forwarded[req.Session], "forwarded writes are skipped, repeated or out of order")
		s.require(req.Op == int32(proto.OpSetData) && bytes.Equal(req.Body, bodyOf(req.Cxid)) && slices.Equal(req.Who, identities),
			"a forwarded write has changed on its way")
		if !s.isStopped {
			s.propose(write{req.Session, req.Cxid})
		}
	}
	s.flush()
}

func (s *service) Revalidate(_ ensemble.Origin, session ensemble.Session) (bool, bool) {
	s.require(s.leads() && session == sessionOf(session.ID), "a revalidation has changed on its way")
	s.w.checker.revalidatedAt[session.ID] = s.state().last().Zxid
	return isOpen(session.ID), isOpen(session.ID)
}

func (s *service) Touch(sessions []ensemble.Session) {
	for _, session := range sessions {
		s.require(s.leads() && session == sessionOf(session.ID), "a ping's sessions have changed on their way")
	}
}

func (s *service) TakeTouched() (heard []ensemble.Session) {
	s.require(!s.leads() && !s.isStopped, "it asks a service that is not a learner's for its sessions")
	if s.isHeard {
		s.isHeard, heard = false, []ensemble.Session{sessionOf(s.session)}
	}
	return heard
}

func (s *service) Synced() {
	s.require(!s.isStopped && len(s.syncs) > 0, "it answers a sync that is not pending")
	s.requireFresh(s.syncs[0])
	s.require(s.state().last().Zxid >= s.syncs[0].proposed, "it answers a sync before the leader's earlier proposals")
	s.require(s.acknowledged >= s.syncs[0].cxid, "it answers a sync before its client's earlier writes")
	s.syncs = s.syncs[1:]
	s.w.counts[syncs]++
}

func (s *service) Revalidated(session int64, open bool) {
	s.require(!s.isStopped && len(s.revalidations) > 0 && s.revalidations[0] == session, "it answers a revalidation that is not the oldest")
	committed, isDecided := s.w.checker.revalidatedAt[session]
	s.require(isDecided && open == isOpen(session), "it answers a revalidation with a verdict that is not the leader's")
	s.require(s.state().last().Zxid >= committed, "it answers a revalidation before the leader's earlier commits")
	s.revalidations = s.revalidations[1:]
	s.w.counts[revalidations]++
}

func (r *replica) SetShipping(ships bool) {
	r.require(r.service != nil && r.hasBucket, "it ships outside a term, or without a bucket")
	r.tracef("ships: %t", ships)
	r.service.ships = ships
}

func (r *replica) EndTerm(time.Duration) {
	s := r.service
	r.tracef("stops serving")
	r.require(s != nil, "it ends a term twice")
	s.isStopped, s.service = true, nil
	// It ran out of zxids, and committed all that it had.
	if last := zxid.Make(s.term.Epoch(), s.w.rolloverAt-1); s.proposed > last && s.state().last().Zxid == last {
		s.w.counts[rollovers]++
	}
}
