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
func (m *learnerMaster) synchronize(h *learnerHandler) {
	if zxid.Epoch(h.logged) == m.epoch && !isEpochStart(h.logged) && m.committed < h.logged &&
		(h.logged <= m.history.last || m.role != ensemble.Leading) {
		return // It holds proposals still in flight, or is ahead of this follower. Once they commit here, a DIFF will do.
	}
	if err := m.checkLearner(h); err != nil {
		m.drop(h, err)
		return
	}
	mode, shared := m.history.planSync(h.logged, h.Paddock)
	var sharedHeader []byte
	if h.ChecksHistory {
		sharedHeader = m.history.header(shared)
	}
	m.logger.Info("syncing a learner", "id", h.ID, "mode", mode.String(), "from", zxid.Hex(h.logged), "to", zxid.Hex(m.committed))
	m.countSync(h, mode)
	switch mode {
	case wire.Diff:
		m.sendHistory(h, wire.Append(nil, wire.Diff, m.committed, sharedHeader), shared)
	case wire.Trunc:
		m.sendHistory(h, wire.Append(nil, wire.Trunc, shared, sharedHeader), shared)
	default:
		m.sendSnapshot(h)
	}
}

func (m *learnerMaster) sendSnapshot(h *learnerHandler) {
	h.stage = freezing
	var snapshot ensemble.Snapshot
	m.enqueue(anyTime, func() error { snapshot = m.replica.Freeze(); return nil }, func() {
		if h.stage != dropped {
			h.link.Stream(func(w io.Writer) error { return wire.WriteSnapshot(w, snapshot) })
			m.sendHistory(h, nil, m.history.applied)
		}
	})
}

// sendHistory sends b and all that follows a zxid, and joins the learner to the broadcast.
func (m *learnerMaster) sendHistory(h *learnerHandler, b []byte, after int64) {
	for _, e := range m.history.between(after, m.committed) {
		b = wire.Append(wire.Append(b, wire.Proposal, e.Zxid, e.Data), wire.Commit, e.Zxid, nil)
	}
	b = wire.Append(b, wire.NewLeader, zxid.Make(m.epoch, 0), []byte(m.offeredMembership().Text()))
	if !h.Observer {
		// Before 3.9.3, Apache fails if NEWLEADER parts a proposal from its commit.
		for _, e := range m.history.between(m.committed, m.history.last) {
			b = wire.Append(b, wire.Proposal, e.Zxid, e.Data)
		}
	}
	m.send(h, b)
	h.stage, h.logged = syncing, m.committed
}
