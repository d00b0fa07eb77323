package member

import "time"

// lastLook is how long after it has left a leader looks for the others once more.
const lastLook = 250 * time.Millisecond

// Close finishes what is in flight and leaves the ensemble, which elects at once
// if need be.
func (m *Member) Close() error {
	m.loops.Cancel()
	m.stopRunning()
	if c := m.chain(); c != nil && !m.failed.Load() {
		_ = c.Drain() // It fails only if the term ends first.
	}
	m.left, m.leftAt = m.Peer.Status(), time.Now()
	err := m.Peer.Close()
	m.loops.Stop() // Only now: it may have been waiting for a log that has failed.
	m.tasks.Stop()
	return err
}

// EndsHistory reports whether a closed member led last, and has left no quorum
// behind. Members that are signalled together each see the others still up.
func (m *Member) EndsHistory() bool {
	if !m.led || !m.left.OthersAreQuorum {
		return m.led
	}
	time.Sleep(time.Until(m.leftAt.Add(lastLook)))
	return !m.left.Membership.IsQuorum(func(id int64) bool {
		other, _ := m.left.Membership.Find(id)
		return id != m.Config.Ensemble.ID && m.Peer.Listens(other, lastLook)
	})
}
