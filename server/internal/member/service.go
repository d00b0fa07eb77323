package member

import (
	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/wal"
)

// service is an [ensemble.Service]. The peer calls only the methods of its role.
type service struct {
	member  *Member
	term    ensemble.Term
	chain   *chain.Chain
	leader  *chain.Leader
	learner *chain.Learner
	tasks   base.TaskGroup
}

func (r replica) Serve(term ensemble.Term) ensemble.Service {
	m, s := r.Member, &service{member: r.Member, term: term}
	defer m.excludeReads()()
	active, _ := term.Membership()
	m.State.SetConfig(active)
	if m.led = term.Role() == ensemble.Leading; m.led {
		s.leader = chain.NewLeader(m.Config, m.State, term, proposer{term}, m.Log)
		s.chain = s.leader.Chain
		m.apply = func(entries []ensemble.Entry) error { return s.leader.Commit(entries[len(entries)-1].Zxid) }
		s.tasks.Start(s.leader.ExpireSilentSessions)
		s.tasks.Start(s.leader.Sweep)
	} else {
		s.learner = chain.NewLearner(m.Config, m.State, term, m.Log)
		s.chain, m.apply = s.learner.Chain, s.learner.Apply
	}
	m.verifiers.inherit(active.Members, m.State)
	s.chain.AllMembersVerify = s.allMembersVerify
	s.tasks.Start(s.chain.ExpireLocalSessions)
	s.tasks.Start(s.storeVerifiers)
	if m.Shipping != nil {
		m.Shipping.BeginTerm()
	}
	m.setChain(s.chain)
	if !m.keepLineage() {
		return s
	}
	m.Port.Serve(s.chain)
	m.Log.Info("serving", "address", m.Port.String(), "mode", term.Role().Mode(), "epoch", term.Epoch(), "zxid", zxid.Hex(m.State.Applied()))
	return s
}

func (s *service) Stop() {
	m := s.member
	m.Port.Pause()
	s.chain.Halt()
	s.tasks.Stop()
	s.Ship(false)
	m.noteCommitted()
	m.setChain(nil)
	m.apply = nil
}

func (s *service) Ship(ships bool) {
	switch bucket := s.member.Shipping; {
	case bucket == nil:
	case ships:
		bucket.Take(s.chain)
	default:
		bucket.Leave()
	}
}

func (s *service) Forwarded(from int64, requests []ensemble.Request) {
	s.leader.Forwarded(from, requests)
}

func (s *service) Claim(from int64, session ensemble.Session) bool {
	return s.leader.Claim(from, session)
}

func (s *service) Heard(sessions []ensemble.Session) { s.leader.Heard(sessions) }

func (s *service) TakeHeard() []ensemble.Session { return s.learner.TakeHeard() }

func (s *service) Synced() {
	if s.leader != nil {
		s.leader.Synced()
	} else {
		s.learner.Synced()
	}
}

func (s *service) Claimed(_ int64, open bool) { s.learner.Claimed(open) }

// proposer is a [chain.Proposer].
type proposer struct{ ensemble.Term }

func (p proposer) Propose(record wal.Record) { p.Term.Propose(record.Zxid(), record) }
