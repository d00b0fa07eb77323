package member

import (
	"context"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
)

// Serve builds the term's chain. From then on the peer and the chain call each
// other, and no request passes through the member.
func (r replica) Serve(term ensemble.Term) (service ensemble.Service) {
	m := r.Member
	defer m.excludeReads()()
	active, _ := term.Membership()
	m.State.SetConfig(active)
	var c *chain.Chain
	if m.led = term.Role() == ensemble.Leading; m.led {
		leader := chain.NewLeader(m.Config, m.State, term, term, m.Log)
		service, c = ensemble.LeaderService(leader), leader.Chain
		m.termTasks.Start(leader.ExpireSilentSessions)
		m.termTasks.Start(leader.Reap)
	} else {
		learner := chain.NewLearner(m.Config, m.State, term, m.Log)
		service, c = ensemble.LearnerService(learner), learner.Chain
	}
	m.verifiers.inherit(active.Members, m.State)
	c.AllMembersVerify = func() bool { return m.verifiers.areAll(term) }
	m.termTasks.Start(c.ExpireLocalSessions)
	m.termTasks.Start(func(ctx context.Context) { m.storeVerifiers(ctx, term) })
	if m.Shipping != nil {
		m.Shipping.BeginTerm()
	}
	m.setChain(c)
	if m.keepLineage() {
		m.Port.Serve(c)
		m.Log.Info("serving", "address", m.Port.String(), "mode", term.Role().Mode(), "epoch", term.Epoch(), "zxid", zxid.Hex(m.State.Applied()))
	}
	return service
}

func (r replica) SetShipping(ships bool) {
	switch {
	case r.Shipping == nil:
	case ships:
		r.Shipping.Take(r.chain())
	default:
		r.Shipping.Leave()
	}
}

func (r replica) EndTerm() {
	r.Port.Pause()
	r.chain().Halt()
	r.termTasks.Stop()
	r.SetShipping(false)
	r.noteCommitted()
	r.setChain(nil)
}
