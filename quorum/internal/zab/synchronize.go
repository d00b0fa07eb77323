package zab

import (
	"io"

	"github.com/paddock-zk/paddock/internal/ensemble"
	"github.com/paddock-zk/paddock/internal/zxid"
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

// synchronize begins to bring a learner to the leader's history.
func (l *leader) synchronize(h *handler) {
	if zxid.Epoch(h.logged) == l.epoch && !isEpochStart(h.logged) && l.committed < h.logged && h.logged <= l.history.last {
		return // It holds proposals still in flight. Once they commit, a DIFF will do.
	}
	mode, shared := l.history.planSync(h.logged, h.Paddock)
	l.logger.Info("syncing a learner", "id", h.ID, "mode", mode.String(), "from", zxid.Hex(h.logged), "to", zxid.Hex(l.committed))
	l.countSync(h, mode)
	switch mode {
	case wire.Diff:
		l.sendHistory(h, wire.Append(nil, wire.Diff, l.committed, nil), shared)
	case wire.Trunc:
		l.sendHistory(h, wire.Append(nil, wire.Trunc, shared, nil), shared)
	default:
		l.sendSnapshot(h)
	}
}

func (l *leader) sendSnapshot(h *handler) {
	h.stage = freezing
	var snapshot ensemble.Snapshot
	l.enqueue(anyTime, func() error { snapshot = l.replica.Freeze(); return nil }, func() {
		if h.stage != dropped {
			h.link.Stream(func(w io.Writer) error { return wire.WriteSnapshot(w, snapshot) })
			l.sendHistory(h, nil, l.history.applied)
		}
	})
}

// sendHistory sends b and all that follows a zxid, and joins the learner to the broadcast.
func (l *leader) sendHistory(h *handler, b []byte, after int64) {
	for _, e := range l.history.between(after, l.committed) {
		b = wire.Append(wire.Append(b, wire.Proposal, e.Zxid, e.Data), wire.Commit, e.Zxid, nil)
	}
	b = wire.Append(b, wire.NewLeader, zxid.Make(l.epoch, 0), []byte(l.offeredMembership().Text()))
	if !h.Observer {
		// Before 3.9.3, Apache fails if NEWLEADER parts a proposal from its commit.
		for _, e := range l.history.between(l.committed, l.history.last) {
			b = wire.Append(b, wire.Proposal, e.Zxid, e.Data)
		}
	}
	l.send(h, b)
	h.stage, h.logged = syncing, l.committed
}
