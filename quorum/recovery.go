package quorum

import "github.com/paddock-zk/paddock/quorum/ensemble"

// VoterStates returns what the peer knows of the voters.
func (p *Peer) VoterStates() ensemble.VoterStates {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.protocol.Election.VoterStates()
}

// Describe says which history the peer belongs to.
func (p *Peer) Describe(lineage ensemble.Lineage) {
	p.enter()
	defer p.leave()
	p.protocol.Election.Describe(lineage)
}

// Adopt offers a membership that has been committed. The peer takes it if it is later than its own, and has no leader.
func (p *Peer) Adopt(m ensemble.Membership) {
	p.enter()
	defer p.leave()
	p.protocol.Election.Hear(m)
}

// Release ends the wait that [ensemble.Stored.Preloads] asked for.
func (p *Peer) Release() {
	p.enter()
	defer p.leave()
	p.protocol.Election.Release()
}

// Claim tells the others that this peer means to fork, until [Peer.Unclaim] or
// [Peer.Rebase]. It may fork once they have confirmed that.
func (p *Peer) Claim() {
	p.enter()
	defer p.leave()
	p.protocol.Election.Claim()
}

// Unclaim takes a claim back.
func (p *Peer) Unclaim() {
	p.enter()
	defer p.leave()
	p.protocol.Election.Unclaim()
}

// EndFork lets the peer confirm the others' claims again, after [ensemble.Stored.IsForking].
func (p *Peer) EndFork() {
	p.enter()
	defer p.leave()
	p.protocol.Election.EndFork()
}

// Rebase ends the peer's term, and calls change as if it were the replica's method,
// with the log idle at last. The peer goes on from what it returns, as after a restart.
// Rebase returns after change, or once a closed peer is sure not to call it. There may be one at a time.
func (p *Peer) Rebase(change func(last int64) (ensemble.Stored, error)) {
	changed := make(chan struct{})
	p.enter()
	p.protocol.Rebase(func(last int64) (ensemble.Stored, error) {
		defer close(changed)
		return change(last)
	})
	p.leave()
	select {
	case <-changed:
	case <-p.retired:
	}
}
