package member

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/paddock-zk/paddock/internal/bucket"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/chain"
	"github.com/paddock-zk/paddock/server/internal/shipping"
)

// Serve begins the chain's term. From then on the peer and the chain call each
// other, and no request passes through the member.
func (r replica) Serve(term ensemble.Term) ensemble.Service {
	m := r.Member
	defer m.excludeReads()()
	active, _ := term.Membership()
	m.State.SetConfig(active)
	m.abilities.inherit(active.Members, m.State)
	m.led = term.Role() == ensemble.Leading
	if !m.mayHold(term) || m.led && !m.Config.Ensemble.LeaderServes {
		m.dropHeld()
	}
	c := m.held.Swap(nil)
	if c == nil {
		c = chain.New(m.Config, m.State, m.Log)
	}
	if m.led {
		return m.lead(term, c)
	}
	learner := chain.NewLearner(c, term)
	m.beginTerm(term, learner.Term)
	m.open(term, learner.Term)
	return learner
}

func (m *Member) beginTerm(term ensemble.Term, c *chain.Term) {
	m.term, m.peerTerm = c, term
	c.AllMembersVerify = func() bool { return m.abilities.allVerify(term) }
	c.AllVotersRunExtensions = func() bool {
		return m.abilities.allVoters(term, func(a ensemble.Abilities) bool { return a.RunsExtensions })
	}
	m.termTasks.Start(c.ExpireLocalSessions)
	m.termTasks.Start(func(ctx context.Context) { m.followAbilities(ctx, term, c.Chain) })
	if m.Shipping != nil {
		m.Shipping.BeginTerm(shipping.Term{Chain: c, Epoch: term.Epoch(), Gate: term.Gate()})
	}
}

// open lets clients in.
func (m *Member) open(term ensemble.Term, c *chain.Term) {
	m.setChain(c)
	if m.keepLineage() {
		m.peer().Describe(m.Recovery.Lineage()) // Before any write, since a fork waits only for an observer of its own lineage.
		c.Resume()
		m.Port.Serve(c.Chain)
		m.Log.Info("serving", "address", m.Port.String(), "mode", term.Role().Mode(), "epoch", term.Epoch(), "zxid", zxid.Hex(m.State.Applied()))
	}
}

func (m *Member) lead(term ensemble.Term, c *chain.Chain) ensemble.LeaderService {
	leader := chain.NewLeader(c, term, term)
	leader.NameAuthorsWhile(func() bool { return m.abilities.allTakeAuthors(term) })
	m.beginTerm(term, leader.Term)
	if m.Shipping == nil {
		record := bucket.NewTerm(m.State.Applied(), term.Epoch())
		m.termTasks.Start(func(context.Context) { _ = shipping.RecordTerm(leader.Term, record) }) // It fails only as the term ends.
	}
	var opened <-chan struct{}
	if m.Shipping != nil && m.Shipping.IsHeld() {
		opened = m.Shipping.Take()
	} else {
		m.open(term, leader.Term)
	}
	m.termTasks.Start(func(ctx context.Context) {
		if opened != nil && !m.awaitBucket(ctx, term, leader, opened) {
			return
		}
		var tasks sync.WaitGroup
		defer tasks.Wait()
		tasks.Go(func() { leader.ExpireSilentSessions(ctx) })
		tasks.Go(func() { leader.Reap(ctx) })
		if m.Config.Bucket.Sync && leader.AwaitLapse(ctx) {
			term.Gate().Resign(shipping.ErrLapsed)
		}
	})
	return leader
}

// awaitBucket opens a term whose history must first be in the bucket. It reports false if the term ends instead.
func (m *Member) awaitBucket(ctx context.Context, term ensemble.Term, leader *chain.Leader, opened <-chan struct{}) bool {
	e := m.Config.Ensemble
	select {
	case <-opened:
		// A replaced leader serves on for its lease, a follower that is cut off from it for as long again, and so does that one's observer.
		hops := time.Duration(2)
		if members := m.Recovery.Members(); len(members.Voters()) < len(members.Members) {
			hops++
		}
		leader.ExtendSessions(hops * m.Config.Lease())
		m.open(term, leader.Term)
		return true
	case <-time.After(time.Duration(e.InitLimit) * e.Tick):
		term.Gate().Resign(cmp.Or(m.Shipping.Held(), shipping.ErrLapsed))
	case <-ctx.Done():
	}
	progress, _ := m.Shipping.Progress()
	m.peer().NoteShipped(progress.Ahead)
	return false
}

func (r replica) SetShipping(ships bool) {
	switch {
	case r.Shipping == nil:
	case ships:
		r.Shipping.Take()
	default:
		r.Shipping.Leave()
	}
}

func (r replica) EndTerm(silence time.Duration) {
	r.Port.Pause()
	if r.mayHold(r.peerTerm) && r.running.Err() == nil {
		r.term.Hold(time.Now().Add(-silence))
		r.held.Store(r.term.Chain)
	} else {
		r.term.Halt()
	}
	r.termTasks.Stop()
	r.Port.Pause() // A task may have opened the term just now.
	r.SetShipping(false)
	r.noteCommitted()
	r.setChain(nil)
	r.term, r.peerTerm = nil, nil // They would keep the tree in memory.
}

// mayHold reports whether connections can outlast a term. Every leader in between must log the moves of sessions.
func (m *Member) mayHold(term ensemble.Term) bool {
	return term.LeaderHandsOver() && m.abilities.allVoters(term, func(a ensemble.Abilities) bool { return a.HandsOver })
}

// dropHeld ends the connections that wait for a term. It must come before the tree changes by anything but a commit.
func (m *Member) dropHeld() {
	if c := m.held.Swap(nil); c != nil {
		c.Halt()
	}
}
