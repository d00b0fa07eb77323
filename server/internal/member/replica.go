package member

import (
	"fmt"
	"io"

	"github.com/paddock-zk/paddock/internal/tree"
	"github.com/paddock-zk/paddock/internal/zk/txn"
	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/server/internal/storage"
)

// replica is an [ensemble.Replica].
type replica struct{ *Member }

func (r replica) SetEpochs(accepted, current int64) error {
	next := storage.Epochs{Accepted: accepted, Current: current}
	// After a promise, it is too late to found a timeline that was left unfinished.
	err := r.Dir.AbandonFork()
	if err == nil {
		err = r.Dir.SaveEpochs(r.epochs, next)
	}
	if err != nil {
		return cannotStore("an epoch", err)
	}
	r.epochs = next
	return nil
}

func cannotStore(what string, cause error) error {
	return fmt.Errorf("cannot store %s, so the server has stopped: %w; free space or replace the disk, and start again", what, cause)
}

func (r replica) SetTrust(trust ensemble.Trust) error { return r.Dir.SetTrust(trust) }

func (r replica) SetHistoryID(id ensemble.HistoryID) error {
	if err := r.Dir.SetHistoryID(id); err != nil {
		return cannotStore("the history's id", err)
	}
	return nil
}

func (r replica) SetMembers(active, next ensemble.Membership) error {
	before := r.Recovery.Members()
	if err := r.Recovery.SetMembers(active, next); err != nil {
		return cannotStore("the membership", err)
	}
	if r.Shipping != nil && active.Version != before.Version { // Empty servers go by the heartbeat's members.
		r.Shipping.Beat()
	}
	return r.followClientAddress(active)
}

func (r replica) Reconfig(record []byte) string { return txn.Membership(record) }

func (r replica) Apply(entries []ensemble.Entry) error {
	defer r.excludeReads()()
	if c := r.held.Load(); c != nil {
		return c.Apply(entries)
	}
	return r.State.CatchUp(entries)
}

func (r replica) Replay(entries []ensemble.Entry) error {
	defer storage.CollectGarbage()
	r.dropHeld()
	return r.Apply(entries)
}

func (r replica) Truncate(last int64) error {
	defer r.excludeReads()()
	return r.Store.Rewrite(func() error {
		if err := r.Dir.Truncate(last); err != nil || r.State.Applied() <= last {
			return err
		}
		// A restart applied the whole log, and a tree cannot go backwards.
		return r.rebuild(func() (*tree.Tree, error) {
			t, err := r.reload()
			if err == nil && t.Zxid() != last {
				err = fmt.Errorf("the log was cut at %s, but ends at %s: move the files out of version-2 in dataDir and dataLogDir "+
					"to take the leader's history", zxid.Hex(last), zxid.Hex(t.Zxid()))
			}
			return t, err
		})
	})
}

func (r replica) Freeze() ensemble.Snapshot {
	view := r.State.Freeze()
	if r.Shipping != nil {
		// The learner will have no log up to here, and may be the next to ship.
		r.Shipping.ShipTail()
	}
	return ensemble.Snapshot{Zxid: view.Zxid, Write: func(w io.Writer) error { return tree.WriteSnapshotBody(w, view) }}
}

func (r replica) NewSpool() ensemble.Spool { return &spool{Member: r.Member} }
