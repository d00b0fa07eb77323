package quorum

// HandOver asks the leader to make way for a voter, or for [ensemble.AnyVoter]. It does not wait for that.
func (p *Peer) HandOver(to int64) error {
	p.enter()
	defer p.leave()
	return p.protocol.Zab.HandOver(to)
}

// SetPriority replaces [ensemble.Config.Priority], perhaps with [ensemble.Draining].
func (p *Peer) SetPriority(priority int32) {
	p.enter()
	defer p.leave()
	p.protocol.Election.SetPriority(priority)
}
