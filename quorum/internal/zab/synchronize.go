package zab

import (
	"io"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// isEpochStart reports whether z names no transaction. Apache uses such a zxid
// for the history with which an epoch began, and every later history holds that.
func isEpochStart(z int64) bool { return uint32(z) == 0 }

// planSync chooses how to sync a learner whose log ends at theirs. Unless the
// mode is SNAP, shared is the last zxid that both have.
func (h *history) planSync(theirs int64, isPaddock bool) (mode wire.Type, shared int64) {
	shared, ok := h.floor(theirs)
	switch {
	case !ok:
		return wire.Snap, 0
	case shared == theirs || isEpochStart(theirs):
		return wire.Diff, shared
	case isPaddock: // It asks for a snapshot if it cannot truncate.
		return wire.Trunc, shared
	case shared == h.last && zxid.Epoch(shared) == zxid.Epoch(theirs) && !isEpochStart(shared):
		// Apache truncates wrongly unless its log holds the zxid.
		return wire.Trunc, shared
	}
	return wire.Snap, 0
}

// synchronize begins to bring a learner to this server's history.
func (f *feed) synchronize(h *handler) {
	if zxid.Epoch(h.logged) == f.epoch && !isEpochStart(h.logged) && f.committed < h.logged &&
		(h.logged <= f.history.last || f.role != ensemble.Leading) {
		return // It holds proposals still in flight, or is ahead of this follower. Once they commit here, a DIFF will do.
	}
	if err := f.checkLearner(h); err != nil {
		f.drop(h, err)
		return
	}
	mode, shared := f.history.planSync(h.logged, h.Paddock)
	var joint []byte
	if h.ChecksHistory {
		joint = f.history.header(shared)
	}
	f.logger.Info("syncing a learner", "id", h.ID, "mode", mode.String(), "from", zxid.Hex(h.logged), "to", zxid.Hex(f.committed))
	f.countSync(h, mode)
	switch mode {
	case wire.Diff:
		f.sendHistory(h, wire.Append(nil, wire.Diff, f.committed, joint), shared)
	case wire.Trunc:
		f.sendHistory(h, wire.Append(nil, wire.Trunc, shared, joint), shared)
	default:
		f.sendSnapshot(h)
	}
}

func (f *feed) sendSnapshot(h *handler) {
	h.stage = freezing
	var snapshot ensemble.Snapshot
	f.enqueue(anyTime, func() error { snapshot = f.replica.Freeze(); return nil }, func() {
		if h.stage != dropped {
			h.link.Stream(func(w io.Writer) error { return wire.WriteSnapshot(w, snapshot) })
			f.sendHistory(h, nil, f.history.applied)
		}
	})
}

// sendHistory sends b and all that follows a zxid, and joins the learner to the broadcast.
func (f *feed) sendHistory(h *handler, b []byte, after int64) {
	for _, e := range f.history.between(after, f.committed) {
		b = wire.Append(wire.Append(b, wire.Proposal, e.Zxid, e.Data), wire.Commit, e.Zxid, nil)
	}
	b = wire.Append(b, wire.NewLeader, zxid.Make(f.epoch, 0), []byte(f.offeredMembership().Text()))
	if !h.Observer {
		// Before 3.9.3, Apache fails if NEWLEADER parts a proposal from its commit.
		for _, e := range f.history.between(f.committed, f.history.last) {
			b = wire.Append(b, wire.Proposal, e.Zxid, e.Data)
		}
	}
	f.send(h, b)
	h.stage, h.logged = syncing, f.committed
}
