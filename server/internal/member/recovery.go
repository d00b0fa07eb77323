package member

import (
	"cmp"
	"context"
	"time"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	rules "github.com/paddock-zk/paddock/quorum/recovery"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

const (
	// pollEvery is how often a member without a leader looks at the others.
	pollEvery = 10 * time.Millisecond
	// quietTime is how long a reason to wait must hold before it is logged.
	quietTime = time.Second
)

var errShippingRest error = rules.Waiting("the voters have lost their data, so this observer gives the bucket its last writes for their fork")

// runRecovery carries out the recovery machine's actions until ctx ends.
func (m *Member) runRecovery(ctx context.Context) {
	for ctx.Err() == nil {
		_, changed := m.Port.Watch()
		select {
		case <-time.After(m.perform(ctx, m.Recovery.Next(ctx, m.recoveryInput))):
		case <-changed:
		case <-m.superseded:
		case <-ctx.Done():
		}
	}
}

func (m *Member) recoveryInput() rules.Input {
	serving, _ := m.Port.Watch()
	in := rules.Input{IsServing: serving != nil, Voters: m.Peer.VoterStates(), Later: m.later.Load(), Disk: m.Recovery.Disk()}
	if in.Disk.Last = m.State.Applied(); m.Shipping != nil {
		in.Held = m.Shipping.Held()
	}
	return in
}

// perform returns how long to leave the machine alone after the action.
func (m *Member) perform(ctx context.Context, action rules.Action) (pause time.Duration) {
	switch r := m.Recovery; action.Kind {
	case rules.Wait:
		if ctx.Err() == nil {
			r.Wait.Report(m.Log, action.Reason, min(quietTime, m.Config.Ensemble.Tick))
		}
	case rules.Serve:
		m.keepLineage()
		m.Peer.Describe(r.Lineage())
		r.Wait.Set(nil)
		return m.Config.Bucket.Heartbeat
	case rules.StepAside:
		m.rebase(func(last int64) (*tree.Tree, error) { return r.StepAside(action.Timeline, last) })
	case rules.ShipRest:
		if m.State.Applied() < m.Peer.VoterStates().Logged { // The voters wait for all of the log, which a reload applies.
			m.rebase(func(int64) (*tree.Tree, error) { return nil, nil })
		}
		r.Done(cmp.Or(m.Shipping.ShipRest(ctx), errShippingRest))
	case rules.Preload:
		m.preload(ctx)
		return 0
	case rules.Release, rules.AdoptMembers, rules.Unclaim, rules.EndFork:
		m.Peer.Perform(action)
	case rules.Claim:
		m.Peer.Perform(action)
		return 0
	case rules.AwaitConfirmation:
		return time.Millisecond
	case rules.Fork:
		r.Done(m.fork(ctx, action.Epoch))
		return 0
	case rules.ResumeFork:
		r.Done(m.resumeFork(ctx))
	case rules.AbandonFork:
		r.Done(m.Dir.AbandonFork())
	}
	return pollEvery
}

func (m *Member) preload(ctx context.Context) {
	defer storage.KeepCollecting()()
	if t, tip := m.Recovery.Preload(ctx); t != nil {
		m.rebase(func(last int64) (*tree.Tree, error) {
			if last != 0 { // It has been synced by a fork's founder meanwhile.
				return nil, nil
			}
			return t, m.Recovery.InstallPreloaded(t, tip)
		})
	}
}

func (m *Member) fork(ctx context.Context, seenEpoch int64) (err error) {
	m.rebase(func(int64) (*tree.Tree, error) {
		own, loadErr := m.reload() // With the end of the log, which a lost quorum may have acknowledged.
		if loadErr != nil {
			return nil, loadErr
		}
		var t *tree.Tree
		if t, err = m.Recovery.Fork(ctx, own, zxid.Make(seenEpoch, 0)); err != nil {
			return nil, nil //nolint:nilerr // The bucket's failure is a reason to wait, and not to stop.
		}
		return t, m.Recovery.InstallFork(t)
	})
	return err
}

func (m *Member) resumeFork(ctx context.Context) error {
	t, err := m.Recovery.Resume(ctx)
	if err != nil {
		return err
	}
	m.rebase(func(int64) (*tree.Tree, error) {
		if m.Dir.State().Forking == "" { // It has accepted an epoch meanwhile.
			return nil, nil
		}
		return t, m.Recovery.InstallFork(t)
	})
	return nil
}

// rebase ends the peer's term, and gives change the disk, whose history ends at
// last. Change returns the tree that it has put there, or nil if it has left the
// history as it was. Its error stops the server.
func (m *Member) rebase(change func(last int64) (*tree.Tree, error)) {
	m.Peer.Rebase(func(last int64) (stored ensemble.Stored, err error) {
		defer m.excludeReads()()
		m.dropHeld()
		err = m.Store.Rewrite(func() error {
			t, err := change(last)
			if err == nil && t != nil { // The next step may be to load the bucket, so the old tree must go now.
				return m.rebuild(func() (*tree.Tree, error) { return t, nil })
			}
			if err == nil {
				t, err = m.reload()
			}
			if err == nil {
				m.State.Replace(t)
			}
			return err
		})
		if err == nil {
			stored, err = m.readDisk()
		}
		return stored, err
	})
}
