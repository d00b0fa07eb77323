package zab

import (
	"github.com/paddock-zk/paddock/internal/zk/jute"
	"github.com/paddock-zk/paddock/internal/zk/proto"
	"github.com/paddock-zk/paddock/quorum/ensemble"
	"github.com/paddock-zk/paddock/quorum/internal/wire"
)

// This file answers a client's sync. A leader that is cut off may have been replaced,
// so it answers only once a quorum has shown that it still followed after the sync began.
// A voter shows that by sending the sync, by echoing a later ping, or by logging a later proposal.

// pendingSync is a sync that waits for the proposals before it, and for a quorum's confirmation.
type pendingSync struct {
	after int64
	ping  int64           // The number of the first ping sent after it came.
	from  *learnerHandler // Nil for the leader's own.
}

func (l *leader) Sync(int64, bool) {
	if !l.over {
		l.takeSync(nil)
	}
}

func (l *leader) takeSync(from *learnerHandler) {
	if l.isExhausted { // A write before this sync has been dropped, and the term is about to end.
		return
	}
	s := pendingSync{after: l.lastProposed(), ping: l.pings + 1, from: from}
	l.syncs = append(l.syncs, s)
	if !l.isConfirmed(s) {
		l.pingWanted = s.ping
	}
	l.answerSyncs(l.committed)
}

func (l *leader) isConfirmed(s pendingSync) bool {
	return l.isQuorum(func(h *learnerHandler) bool { return h == s.from || h.echoed >= s.ping })
}

// answerSyncs answers what it can once a quorum has logged a zxid. Each answer comes
// before the next commit, or an Apache follower would not match that with its client's write.
func (l *leader) answerSyncs(logged int64) {
	for ; len(l.syncs) > 0; l.syncs = l.syncs[1:] {
		s := l.syncs[0]
		if s.after > logged || s.after == logged && !l.isConfirmed(s) {
			return
		}
		if s.after > l.committed {
			l.commitUpTo(s.after)
		}
		if s.from == nil {
			l.notify(l.committed, func() { l.service.Synced() })
		} else if s.from.stage != dropped {
			l.send(s.from, wire.Append(nil, wire.Sync, 0, nil))
		}
	}
}

// askForConfirmation keeps one round of pings in flight, and all syncs that come meanwhile
// share the next. If a round is lost with a follower, the heartbeat's pings take its place.
func (l *leader) askForConfirmation() {
	if l.pingWanted <= l.pings || !l.isConfirmed(pendingSync{ping: l.pingAwaited}) {
		return
	}
	l.pings++
	l.pingAwaited = l.pings
	for _, h := range l.handlers {
		if h.stage == upToDate && !h.Observer {
			l.sendPing(h, l.pings)
		}
	}
}

// countEcho takes the number that a learner's ping repeats, as Apache's do too.
func (l *leader) countEcho(h *learnerHandler, ping int64) {
	if ping <= l.pings {
		h.echoed = max(h.echoed, ping)
	}
}

func (l *learner) Sync(session int64, confirm bool) {
	// The leader's answer depends on neither xid nor path.
	l.forwardSync(nil, ensemble.Request{Session: session, Op: int32(proto.OpSync), Body: jute.AppendText(nil, "/")}, confirm)
}

// forwardSync takes an observer's sync, or with nil, this server's. An Apache leader asks
// no quorum, but answers only after the writes before the sync. So a write that is sure to fail goes first.
func (l *learner) forwardSync(from *learnerHandler, sync ensemble.Request, confirm bool) {
	isUsOrLeader := func(id int64) bool { return id == l.leaderID || id == l.cfg.ID && l.role == ensemble.Following }
	if confirm && !l.sourceConfirms && !l.hasBarrier && !l.isJointQuorum(isUsOrLeader) {
		deleteRoot := proto.Request{Op: proto.OpDelete, Path: "/", Version: proto.AnyVersion}
		l.Forward(ensemble.Request{Op: int32(proto.OpDelete), Body: deleteRoot.AppendBody(nil)})
		l.hasBarrier = true
	}
	l.syncs = append(l.syncs, from)
	l.Forward(sync)
}
