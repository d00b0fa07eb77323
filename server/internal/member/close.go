package member

import (
	"context"
	"time"

	"github.com/paddock-zk/paddock/internal/base"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/port"
)

// lastLook is how long after it has left a leader looks for the others once more.
const lastLook = 250 * time.Millisecond

const (
	// drainSlack is what a stop allows, beyond drainTime, for a hand-over and for the last replies.
	drainSlack = 2 * time.Second
	// signalSpread is how long members that are signalled together take to tell each other.
	signalSpread = 50 * time.Millisecond
)

// Close drains the member, finishes what is in flight and leaves the ensemble.
func (m *Member) Close() error {
	m.loops.Cancel()
	if over := m.Config.Ensemble.DrainTime; over > 0 && m.chain() != nil && !m.failed.Load() {
		m.drainToStop(over)
	}
	m.stopRunning()
	if c := m.chain(); c != nil && !m.failed.Load() {
		_ = c.Drain() // It fails only if the term ends first.
	}
	m.left, m.leftAt = m.Peer.Status(), time.Now()
	err := m.Peer.Close()
	m.dropHeld()
	m.loops.Stop() // Only now: it may have been waiting for a log that has failed.
	m.tasks.Stop()
	return err
}

// drainToStop keeps the lead unless the others will go on, since the last leader is the one to seal the bucket.
func (m *Member) drainToStop(over time.Duration) {
	ctx, cancel := context.WithTimeout(context.Background(), over+drainSlack)
	defer cancel()
	m.Port.SetDraining(true)
	if m.Peer.Status().Role != ensemble.Leading {
		m.Peer.SetPriority(ensemble.Draining)
	} else if m.Peer.Status().OthersAreQuorum && base.Sleep(ctx, signalSpread) == nil && m.Peer.Status().OthersAreQuorum {
		m.yield(ctx)
	}
	if m.Peer.Status().Role != ensemble.Leading { // Or the election could end its clients' next connections too.
		m.dismissAll(ctx, port.BriskSpread(m.Port.Clients(), over))
	}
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
