package quorum

import "github.com/paddock-zk/paddock/quorum/ensemble"

// drivenReplica gives a replica terms that are safe for concurrent use, and keeps
// the sockets in step with the membership.
type drivenReplica struct {
	ensemble.Replica
	peer *Peer
}

func (r drivenReplica) Serve(t ensemble.Term) ensemble.Service {
	return r.Replica.Serve(lockedTerm{t, r.peer})
}

func (r drivenReplica) SetMembers(active, next ensemble.Membership) error {
	if err := r.Replica.SetMembers(active, next); err != nil {
		return err
	}
	return r.peer.follow(active, next)
}

// lockedTerm leaves Role, Epoch and what it says of the leader unlocked, since they are fixed by now. Only
// Flush settles, as it ends every burst of the other calls.
type lockedTerm struct {
	ensemble.Term
	peer *Peer
}

func (t lockedTerm) Membership() (ensemble.Membership, bool) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	return t.Term.Membership()
}

func (t lockedTerm) Abilities() ([]int64, map[int64]ensemble.Abilities) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	return t.Term.Abilities()
}

func (t lockedTerm) HasQuorum(members ensemble.Members) bool {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	return t.Term.HasQuorum(members)
}

func (t lockedTerm) Append(entries ...ensemble.Entry) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	t.Term.Append(entries...)
}

func (t lockedTerm) Forward(requests ...ensemble.Request) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	t.Term.Forward(requests...)
}

func (t lockedTerm) Sync(session int64, confirm bool) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	t.Term.Sync(session, confirm)
}

func (t lockedTerm) Revalidate(s ensemble.Session) {
	t.peer.mu.Lock()
	defer t.peer.mu.Unlock()
	t.Term.Revalidate(s)
}

func (t lockedTerm) Flush() {
	t.peer.enter()
	defer t.peer.leave()
	t.Term.Flush()
}

func (t lockedTerm) Gate() ensemble.Gate {
	if gate := t.Term.Gate(); gate != nil {
		return lockedGate{gate, t.peer}
	}
	return nil
}

type lockedGate struct {
	gate ensemble.Gate
	peer *Peer
}

func (g lockedGate) Hold(onLogged func(zxid int64)) (committed int64) {
	g.peer.mu.Lock()
	defer g.peer.mu.Unlock()
	return g.gate.Hold(onLogged)
}

func (g lockedGate) Release(zxid int64) {
	g.peer.enter()
	defer g.peer.leave()
	g.gate.Release(zxid)
}

func (g lockedGate) Resign(cause error) {
	g.peer.enter()
	defer g.peer.leave()
	g.gate.Resign(cause)
}
