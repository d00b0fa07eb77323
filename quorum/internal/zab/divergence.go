package zab

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/paddock-zk/paddock/internal/zk/zxid"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// This file keeps two histories apart. Zab compares histories by their zxids, and
// every history uses the same ones. So a voter follows no leader whose history has
// another id, and since Apache has no ids, a learner keeps its log under a DIFF or a
// TRUNC only if the leader shows that it has the very transaction at which the two
// join. Otherwise it takes a snapshot, and its replica decides what to set aside.

// headerSize covers the session, cxid, zxid and time with which a transaction
// begins. They identify it, and Apache may encode the rest anew.
const headerSize = 28

func headerOf(txn []byte) []byte { return txn[:min(len(txn), headerSize)] }

// header returns the header of the transaction at z, or nil if the window lacks it.
func (h *history) header(z int64) []byte {
	if found := h.between(z-1, z); len(found) > 0 {
		return headerOf(found[0].Data)
	} else if z == h.base {
		return headerOf(h.baseData)
	}
	return nil
}

// comesNext reports whether z is the first transaction in the log after a zxid.
func (h *history) comesNext(after, z int64) bool {
	if after < h.base {
		return z == h.base
	}
	next := h.between(after, z)
	return len(next) == 1 && next[0].Zxid == z
}

// HistoryID returns the stored id. An empty log has no history to keep apart, until it is served.
func (p *Peer) HistoryID() ensemble.HistoryID {
	if _, isServing := p.Serving(); p.history.last == 0 && !isServing {
		return 0
	}
	return p.storedID
}

// SetHistoryID gives an id to the history of a serving peer, unless it is storing one already.
func (p *Peer) SetHistoryID(id ensemble.HistoryID) {
	if p.term.historyID == p.storedID && id != p.storedID {
		p.term.historyID = id
		p.term.storeHistoryID(nothing)
	}
}

// storeHistoryID stores the term's id and then calls next, unless the term has ended.
func (t *term) storeHistoryID(next func()) {
	id := t.historyID
	if id == t.storedID {
		next()
		return
	}
	t.store(func() error { return t.replica.SetHistoryID(id) }, func() { t.storedID = id }, next)
}

func (m *learnerMaster) leaderInfo() []byte {
	trailer := wire.Trailer{Paddock: true, ChecksHistory: true, RunsExtensions: !m.leaderIsPlain, HandsOver: m.leaderHandsOver}
	return wire.AppendLeaderInfo(nil, m.epoch, trailer, m.historyID)
}

// checkLearner protects a learner that would drop whatever it is told to. No leader
// can lack a standalone server's transaction, which has epoch 0, within one history.
func (m *learnerMaster) checkLearner(h *learnerHandler) error {
	shared, ok := m.history.floor(h.logged)
	if h.ChecksHistory || !ok || shared == h.logged || zxid.Epoch(h.logged) != 0 {
		return nil
	}
	return fmt.Errorf("it has a standalone server's writes up to %s, which this ensemble lacks and a sync would delete; "+
		"to give them up, move the files out of version-2 in its dataDir and dataLogDir", zxid.Hex(h.logged))
}

// takeHistoryID takes the leader's history id. An observer has no vote, so it may set its data aside and go on.
func (l *learner) takeHistoryID(id ensemble.HistoryID) error {
	if l.HistoryID().Excludes(id) && l.cfg.Members.IsVoter(l.cfg.ID) {
		return errors.New("it has another history than this server")
	}
	if l.historyID = id; l.relation == ensemble.Unknown && id.IsConfirmed() && id == l.storedID {
		l.relation = ensemble.Related
	}
	return nil
}

var (
	errUnproven = fmt.Errorf("%w, as far as it can show", errNoFit)
	errDiverged = fmt.Errorf("%w, and lacks writes that were committed here", errNoFit)
	// errResend has the learner dial again, and claim to lack one transaction.
	errResend = errors.New("it must send a transaction again, to show that it has this server's history")
)

// checkSharedTxn takes the header that came with a DIFF or a TRUNC, if any did.
func (l *learner) checkSharedTxn(theirs []byte) error {
	ours := l.history.header(l.shared)
	switch {
	case l.history.last == 0, l.resendAfter != wire.None:
		return nil
	case ours == nil && l.hasTimeline && l.trust == ensemble.Recovering: // It has loaded the leader's timeline from the bucket.
		return nil
	case ours == nil:
		return errUnproven
	case theirs == nil:
		l.resendAfter = l.shared - 1
		return errResend
	case !bytes.Equal(ours, theirs):
		return l.diverged()
	}
	return nil
}

// isResent reports whether the leader has sent a transaction though the log has it.
func (l *learner) isResent(e ensemble.Entry) bool {
	return l.mode != wire.Snap && l.received == l.kept && l.history.comesNext(l.kept, e.Zxid)
}

// skipResent lets the log keep such a transaction. Apache truncates proposals that are still in
// flight and sends them again, yet goes on counting our earlier ACKs. So what it resends must stay.
func (l *learner) skipResent(e ensemble.Entry) error {
	if !bytes.Equal(l.history.header(e.Zxid), headerOf(e.Data)) {
		return l.diverged()
	}
	l.kept = e.Zxid
	return nil
}

// checkKept checks what the log would keep, once the whole of a DIFF or a TRUNC has come.
func (l *learner) checkKept() error {
	switch {
	case l.resendAfter != wire.None && l.kept == l.shared:
		return errUnproven
	case l.kept < l.history.committed:
		return l.diverged()
	}
	return nil
}

func (l *learner) diverged() error {
	l.relation = ensemble.Diverged
	return errDiverged
}
